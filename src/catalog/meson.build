core_sources += files(
  'arrange.c',
  'catalog.c',
  'conversation.c',
  'discovery.c',
  'grouping.c',
  'names.c',
  'placing.c',
  'roots.c',
  'view.c',
)
