dl = dependency('dl')

shared_module('faults', 'faults.c', dependencies: [dl, libraries],
  override_options: ['b_sanitize=none'])

shared_module('glib_threads', 'glib_threads.c', dependencies: [dl, libraries],
  build_by_default: get_option('b_sanitize') == 'thread')
