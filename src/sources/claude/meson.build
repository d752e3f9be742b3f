core_sources += files(
  'claude.c',
  'decode.c',
  'describe.c',
  'holdings.c',
  'row.c',
  'tree.c',
)
