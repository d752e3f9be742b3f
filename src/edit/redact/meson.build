core_sources += files(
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
