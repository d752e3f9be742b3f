install_man('convofs.1', 'convofsctl.1', 'convofs-pick.1', 'convofs.7')
