core_sources += files('agent.c', 'holdings.c')

subdir('ide')
subdir('cli')
subdir('common')
subdir('transcripts')
