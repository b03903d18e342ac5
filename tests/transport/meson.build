# An entry declares more arguments than most callers pass. Unoptimized, POWER's code would save them
# in the part of the caller's frame that only such a long call has.
level = host_machine.cpu_family() == 'ppc64' ? ['optimization=1'] : []

foreach abi, compile_args : abi_compile_args
  static_library(
    'transport-' + abi,
    'calls.cpp',
    'transport.cpp',
    cpp_args: compile_args,
    override_options: unoptimized + level,
    build_by_default: false,
  )
endforeach
