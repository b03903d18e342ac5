foreach abi, compile_args : abi_compile_args
  static_library(
    'transport-' + abi,
    'calls.cpp',
    'transport.cpp',
    cpp_args: compile_args,
    override_options: unoptimized,
    build_by_default: false,
  )
endforeach
