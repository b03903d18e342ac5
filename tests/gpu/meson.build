if not cuda_headers.found()
  subdir_done()
endif

subdir('driver')
subdir('vendors')

foreach abi, compile_args : abi_compile_args
  # The harness links this with tests/ranks.
  static_library(
    'gpu-' + abi,
    'contexts.cpp',
    'footprint.cpp',
    'memory.cpp',
    'staging.cpp',
    'strictness.cpp',
    'sync.cpp',
    'transfers.cpp',
    'windows.cpp',
    cpp_args: compile_args + cxx.get_supported_arguments('-Wno-stringop-overflow'),
    include_directories: '..',
    dependencies: [catch2, cuda_headers],
    override_options: unoptimized + ['unity=on', 'unity_size=8'],
    build_by_default: false,
  )
  # And this with tests/transport.
  static_library(
    'aware-' + abi,
    'aware.cpp',
    cpp_args: compile_args,
    include_directories: '..',
    dependencies: cuda_headers,
    override_options: unoptimized,
    build_by_default: false,
  )
  static_library(
    'loading-' + abi,
    'loading.c',
    c_args: compile_args,
    dependencies: cuda_headers,
    build_by_default: false,
  )
  static_library(
    'bandwidth-' + abi,
    'bandwidth.c',
    c_args: compile_args,
    dependencies: cuda_headers,
    build_by_default: false,
  )
endforeach
