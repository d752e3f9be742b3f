core_sources += files(
  'compact.c',
  'decode.c',
  'delete.c',
  'describe.c',
  'document.c',
  'edit.c',
  'gemini.c',
  'holdings.c',
  'message.c',
  'replay.c',
  'strip.c',
  'tools.c',
)
