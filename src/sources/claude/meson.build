core_sources += files(
  'claude.c',
  'compact.c',
  'decode.c',
  'delete.c',
  'describe.c',
  'edit.c',
  'fates.c',
  'holdings.c',
  'idle.c',
  'row.c',
  'strip.c',
  'tree.c',
)
