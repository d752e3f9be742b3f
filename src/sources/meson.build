core_sources += files(
  'decoder.c',
  'inventory.c',
  'outline.c',
  'registry.c',
  'source.c',
)

subdir('files')
subdir('opencode')
