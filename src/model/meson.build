core_sources += files(
  'session.c',
  'step.c',
  'tool.c',
  'turn.c',
)
