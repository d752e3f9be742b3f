core_sources += files(
  'findings.c',
  'holdings.c',
  'inventory.c',
  'notebook.c',
  'notes.c',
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
