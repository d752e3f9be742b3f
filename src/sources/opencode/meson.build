core_sources += files(
  'checkouts.c',
  'content.c',
  'holdings.c',
  'message_v1.c',
  'message_v2.c',
  'opencode.c',
  'schema.c',
  'side_files.c',
  'tables.c',
  'tables_listing.c',
  'tables_reading.c',
  'tree.c',
  'tree_files.c',
  'tree_listing.c',
  'undo.c',
)
subdir('edit')
