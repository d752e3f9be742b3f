core_sources += files(
  'json.c',
  'plain.c',
  'source.c',
)
