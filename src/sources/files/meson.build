core_sources += files(
  'filestore.c',
  'jsonl.c',
)
