# The harness compiles these programs for each MPI. This target gives clang-tidy their flags.
foreach abi, compile_args : abi_compile_args
  static_library(
    'bench-' + abi,
    'bandwidth.c',
    'chunks.c',
    'collectives.c',
    'files.c',
    'instructions.c',
    'latency.c',
    'split.c',
    c_args: compile_args + '-D_GNU_SOURCE',
    build_by_default: false,
  )
endforeach
