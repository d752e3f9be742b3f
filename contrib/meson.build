datadir = get_option('datadir')
places = {
  'bindir': get_option('prefix') / get_option('bindir'),
  'libexecdir': get_option('prefix') / get_option('libexecdir') / 'convofs',
}

install_data('CHANGELOG.md', install_dir: datadir / 'doc/convofs')
install_data('convofs-pick', install_dir: get_option('bindir'))
install_data('completion/convofs-complete', install_dir: get_option('libexecdir') / 'convofs')

# systemd searches share/systemd/user under /usr, /usr/local and ~/.local alike.
units = datadir / 'systemd/user'
install_data('systemd/convofs-backup.timer', install_dir: units)
foreach unit : ['convofs.service', 'convofs-backup.service']
  configure_file(input: 'systemd' / unit + '.in', output: unit, configuration: places,
    install_dir: units)
endforeach

# bash and fish load a completion by the name of its command.
foreach command : ['convofs', 'convofsctl']
  configure_file(input: 'completion/bash.in', output: command,
    configuration: places + {'command': command},
    install_dir: datadir / 'bash-completion/completions')
  configure_file(input: 'completion/fish.in', output: command + '.fish',
    configuration: places + {'command': command},
    install_dir: datadir / 'fish/vendor_completions.d')
endforeach

# Under /usr, Debian's zsh searches only a directory of its own.
zsh_directory = get_option('prefix') == '/usr' ? 'vendor-completions' : 'site-functions'
configure_file(input: 'completion/zsh.in', output: '_convofs', configuration: places,
  install_dir: datadir / 'zsh' / zsh_directory)
