core_sources += files(
  'filestore.c',
  'idmap.c',
  'jsonl.c',
  'sidefile.c',
)
