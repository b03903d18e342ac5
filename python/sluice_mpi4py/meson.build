modules = [
  '__init__',
  'buffers',
  'collectives',
  'irregular',
  'messages',
  'patching',
  'reductions',
  'requests',
  'wire',
]
foreach module : modules
  configure_file(
    input: module + '.py',
    output: '@PLAINNAME@',
    copy: true,
    install_dir: get_option('datadir') / 'sluice/python/sluice_mpi4py',
  )
endforeach
