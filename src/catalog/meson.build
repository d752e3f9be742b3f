core_sources += files(
  'arrange.c',
  'catalog.c',
  'conversation.c',
  'discovery.c',
  'names.c',
  'roots.c',
  'view.c',
)
