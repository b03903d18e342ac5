modules = [
  '__init__',
  'buffers',
  'collectives',
  'large_counts',
  'messages',
  'patching',
  'ranks',
  'reductions',
  'requests',
  'specs',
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
