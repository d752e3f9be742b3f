core_sources += files(
  'fileedit.c',
  'filestore.c',
  'idmap.c',
  'jsonl.c',
  'live.c',
  'promptlog.c',
  'removal.c',
  'sidefile.c',
)
