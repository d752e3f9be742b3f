core_sources += files(
  'arrange.c',
  'catalog.c',
  'checkouts.c',
  'conversation.c',
  'discovery.c',
  'names.c',
  'view.c',
)
