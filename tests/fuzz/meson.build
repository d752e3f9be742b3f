targets = files('backup.c', 'edits.c', 'fuzz.c', 'parsers.c', 'slots.c', 'state.c', 'stores.c')
private_headers = include_directories('../../src')

# tests/fuzz/run sets up a tree that is instrumented for libFuzzer.
if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  mutator = static_library('mutator', 'hints.c', 'mutate.c', dependencies: core,
    c_args: '-fno-sanitize=all')
  executable('fuzz', targets, 'arena.c', link_whole: mutator,
    dependencies: core, include_directories: private_headers,
    link_args: '-fsanitize=fuzzer')
else
  executable('replay', targets, 'replay.c', dependencies: core,
    include_directories: private_headers)
endif
