sources = files(
  'buffer.cpp',
  'bugs.cpp',
  'call.cpp',
  'collective.cpp',
  'collectives.cpp',
  'communicators.cpp',
  'errors.cpp',
  'file_order.cpp',
  'file_pointer.cpp',
  'file_turns.cpp',
  'files.cpp',
  'habits.cpp',
  'layout.cpp',
  'lifetime.cpp',
  'messages.cpp',
  'movement.cpp',
  'partitioned.cpp',
  'programs.cpp',
  'progress.cpp',
  'reduction.cpp',
  'reporter.cpp',
  'requests.cpp',
  'rma.cpp',
  'threads.cpp',
  'world.cpp',
)

foreach abi, compile_args : abi_compile_args
  static_library(
    'ranks-' + abi,
    sources,
    # GCC takes MPICH's MPI_STATUSES_IGNORE for an array with no room.
    cpp_args: compile_args + cxx.get_supported_arguments('-Wno-stringop-overflow'),
    dependencies: catch2,
    # It is the engine that the sanitizers are to check, and they slow this code too much.
    override_options: unoptimized + ['b_sanitize=none'],
    build_by_default: false,
  )
endforeach
