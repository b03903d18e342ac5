# The harness compiles these programs for each MPI. This target gives clang-tidy their flags.
foreach abi, compile_args : abi_compile_args
  static_library(
    'rescue-' + abi,
    'ceiling.c',
    'datatypes.c',
    'files.c',
    'large_count.c',
    'lower_ceiling.c',
    'oversized.c',
    'wrapped.c',
    'wrapped_sizes.c',
    large_count_header,
    c_args: compile_args,
    include_directories: large_count_include,
    build_by_default: false,
  )
endforeach
