core_sources += files('agent.c')

subdir('ide')
subdir('cli')
subdir('common')
subdir('transcripts')
