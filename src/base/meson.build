core_sources += files(
  'arena.c',
  'clean.c',
  'database.c',
  'error.c',
  'file.c',
  'fileset.c',
  'lines.c',
  'lru.c',
  'rows.c',
  'text.c',
  'timestamp.c',
  'token.c',
)
