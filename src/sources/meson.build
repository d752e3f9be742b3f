core_sources += files(
  'holdings.c',
  'inventory.c',
  'outline.c',
  'registry.c',
  'row_rules.c',
  'source.c',
  'stepper.c',
)

subdir('codex')
subdir('files')
subdir('opencode')
subdir('cursor')
subdir('claude')
subdir('gemini')
