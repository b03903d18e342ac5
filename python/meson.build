# The build tree gets a copy too, which is where the uninstalled `sluice` looks for the hook.
configure_file(
  input: 'sitecustomize.py',
  output: '@PLAINNAME@',
  copy: true,
  install_dir: get_option('datadir') / 'sluice/python',
)
subdir('sluice_mpi4py')
