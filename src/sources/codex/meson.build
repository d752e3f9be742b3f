core_sources += files(
  'call.c',
  'codex.c',
  'decode.c',
  'entry.c',
  'history.c',
  'holdings.c',
  'input.c',
  'rollout.c',
  'scan.c',
  'threads.c',
)
