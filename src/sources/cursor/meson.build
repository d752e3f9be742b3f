core_sources += files('agent.c')

subdir('ide')
