core_sources += files(
  'escapes.c',
  'files.c',
  'pages.c',
  'redact.c',
  'report.c',
  'scrub.c',
  'secret.c',
  'sieve.c',
  'site.c',
  'tables.c',
  'trash.c',
)
