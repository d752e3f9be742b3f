core_sources += files(
  'message.c',
  'probe.c',
  'prompt.c',
  'slug.c',
)
