ctl_sources = files(
  'control.c',
  'main.c',
  'outcome.c',
  'place.c',
  'progress.c',
  'run.c',
  'search.c',
  'secret.c',
  'usage.c',
)
