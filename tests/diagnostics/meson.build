# The harness compiles these for each MPI; this target shows them to the linter.
static_library(
  'diagnostics',
  'calls.cpp',
  'crashes.cpp',
  'endings.cpp',
  'growth.cpp',
  'hangs.cpp',
  'seeded.cpp',
  cpp_args: mpis[0]['compile_args'],
  build_by_default: false,
)
