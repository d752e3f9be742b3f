core_sources += files(
  'decode.c',
  'describe.c',
  'document.c',
  'gemini.c',
  'holdings.c',
  'message.c',
  'replay.c',
  'tools.c',
)
