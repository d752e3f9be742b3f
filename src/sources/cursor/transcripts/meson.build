core_sources += files(
  'json.c',
  'plain.c',
  'slug.c',
  'source.c',
)
