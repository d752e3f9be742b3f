subdir('unit')
subdir('fuzz')
subdir('stress')
