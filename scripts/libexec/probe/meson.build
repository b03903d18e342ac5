# The loader links to no MPI. It loads the user's, and then the module for that one's ABI.
probe_dir = libexec_dir / 'probe'
probe_includes = [engine_include, interpose_include]

buffer = static_library('buffer', probe_sources['buffer'], include_directories: probe_includes, pic: true)

executable(
  'mpi-probe',
  probe_sources['loader'],
  objects: sluice_front.extract_objects(find_mpi_sources),
  include_directories: probe_includes,
  link_args: private_link_args,
  link_with: [buffer, core],
  dependencies: system_libraries,
  install: true,
  install_dir: probe_dir,
)

foreach abi, args : abi_args
  shared_module(
    abi,
    probe_sources['climb'],
    name_prefix: '',
    cpp_args: args,
    include_directories: probe_includes,
    link_args: private_link_args,
    link_with: buffer,
    dependencies: system_libraries,
    install: true,
    install_dir: probe_dir,
  )
endforeach
