core_sources += files(
  'backup.c',
  'copy.c',
  'database.c',
  'layout.c',
  'manifest.c',
)
