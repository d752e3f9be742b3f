core_sources += files(
  'contents.c',
  'gauge.c',
  'ledger.c',
  'owners.c',
  'pages.c',
  'table.c',
  'tasks.c',
  'weight.c',
)
