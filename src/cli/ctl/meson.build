ctl_sources = files(
  'control.c',
  'main.c',
  'place.c',
  'progress.c',
  'run.c',
  'secret.c',
  'usage.c',
)
