core_sources += files(
  'decode.c',
  'describe.c',
  'document.c',
  'gemini.c',
  'message.c',
  'replay.c',
  'tools.c',
)
