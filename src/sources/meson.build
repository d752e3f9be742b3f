core_sources += files(
  'inventory.c',
  'outline.c',
  'registry.c',
  'source.c',
  'stepper.c',
)

subdir('files')
subdir('opencode')
subdir('cursor')
