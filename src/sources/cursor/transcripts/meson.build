core_sources += files(
  'edit.c',
  'json.c',
  'plain.c',
  'source.c',
)
