core_sources += files(
  'checkouts.c',
  'content.c',
  'listing.c',
  'message_v1.c',
  'message_v2.c',
  'opencode.c',
  'reading.c',
  'schema.c',
  'side_files.c',
  'tables.c',
  'undo.c',
)
