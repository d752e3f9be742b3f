core_sources += files(
  'changes.c',
  'session.c',
  'splices.c',
  'step.c',
  'tool.c',
  'turn.c',
)
