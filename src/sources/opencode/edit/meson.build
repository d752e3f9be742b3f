core_sources += files(
  'activity.c',
  'compact.c',
  'database.c',
  'delete.c',
  'files.c',
  'libcurl.c',
  'outputs.c',
  'request.c',
  'run.c',
  'service.c',
  'storage.c',
  'strip.c',
)
