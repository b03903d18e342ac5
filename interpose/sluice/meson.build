# One back end for each ABI, all from the same sources. None links to an MPI. The standard ABI
# is fixed by the MPI standard, so it needs no MPI to build.
abi_args = {}
foreach mpi : mpis
  if mpi['abi'] != 'standard' and mpi['abi'] not in abi_args
    abi_args += {mpi['abi']: mpi['compile_args']}
  endif
endforeach
abi_args += {'standard': ['-DSLUICE_STANDARD_ABI']}

sentinel = shared_module(
  'sentinel',
  sentinel_source,
  name_prefix: '',
  install: true,
  install_dir: get_option('libdir') / 'sluice',
)

modules = [sentinel]
foreach name, sources : {'explain': explain_sources, 'settings': front_settings_sources}
  modules += shared_module(
    name,
    sources,
    name_prefix: '',
    gnu_symbol_visibility: 'inlineshidden',
    include_directories: engine_include,
    link_args: private_link_args,
    link_depends: export_map,
    link_with: [core, record_readers],
    dependencies: system_libraries,
    override_options: one_unit,
    install: true,
    install_dir: get_option('libdir') / 'sluice',
  )
endforeach

back_ends = []
foreach abi, args : abi_args
  back_ends += shared_module(
    abi,
    back_end_sources,
    engine_sources,
    name_prefix: '',
    cpp_args: args + engine_args,
    gnu_symbol_visibility: 'inlineshidden',
    include_directories: [interpose_include, engine_include],
    link_args: private_link_args,
    link_depends: [export_map] + modules,
    link_with: core,
    dependencies: [system_libraries, cuda_headers],
    override_options: one_unit,
    install: true,
    install_dir: get_option('libdir') / 'sluice',
  )
endforeach
summary('Back ends', abi_args.keys())
summary('GPU buffers', cuda_headers.found(), bool_yn: true)
