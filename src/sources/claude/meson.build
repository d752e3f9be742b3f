core_sources += files(
  'claude.c',
  'decode.c',
  'describe.c',
  'row.c',
  'tree.c',
)
