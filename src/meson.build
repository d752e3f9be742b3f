# Everything below the FUSE edge is one library, so that unit tests need no mount.
core_sources = []
subdir('base')
subdir('model')
subdir('sources')
subdir('catalog')
subdir('render')
subdir('search')
subdir('usage')
subdir('edit')

headers = include_directories('../include')
core = declare_dependency(
  link_with: static_library('core', core_sources,
    include_directories: headers, dependencies: libraries),
  include_directories: headers,
  dependencies: libraries,
)

subdir('fs')
convofs = executable('convofs', 'cli/convofs.c', 'cli/log.c', 'cli/options.c', fs_sources,
  dependencies: [core, fuse],
  install: true,
)

subdir('cli/ctl')
executable('convofsctl', ctl_sources, dependencies: core, install: true)
