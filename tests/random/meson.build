foreach abi, compile_args : abi_compile_args
  static_library(
    'random-' + abi,
    'describe.cpp',
    'judge.cpp',
    'main.cpp',
    'memory.cpp',
    'play.cpp',
    'steps.cpp',
    'streams.cpp',
    cpp_args: compile_args,
    override_options: unoptimized + ['b_sanitize=none', 'unity=on', 'unity_size=7'],
    build_by_default: false,
  )
endforeach
