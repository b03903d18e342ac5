export_map = meson.current_source_dir() / 'exports.map'

# A private C++ library cannot clash with the program's. The unwinder stays shared, because an
# exception from the program's error handler may pass through Sluice's frames.
private_link_args = ['-static-libstdc++', '-Wl,--version-script=' + export_map]
system_libraries = [dependency('dl'), dependency('threads')]

find_mpi_sources = files('find_mpi.cpp', 'lookup.cpp', 'object.cpp')

sluice_front = shared_library(
  'sluice',
  'bindings.cpp',
  'dlsym.cpp',
  'front.cpp',
  'exits.cpp',
  'modules.cpp',
  find_mpi_sources,
  custom_target(output: 'front_entries.cpp', command: generate, depend_files: table),
  cpp_args: [
    '-O2',  # The entry points must end in jumps.
    '-fno-exceptions',
    '-fno-semantic-interposition',
  ],
  include_directories: engine_include,
  link_args: private_link_args,
  link_depends: export_map,
  dependencies: system_libraries,
  install: true,
)

back_end_sources = [
  files('back.cpp'),
  custom_target(
    output: ['back_entries.cpp', 'args.hpp', 'real.hpp'],
    command: generate,
    depend_files: table,
  ),
]
interpose_include = include_directories('.')
large_count_include = include_directories('include')

subdir('include/sluice')
subdir('sluice')
