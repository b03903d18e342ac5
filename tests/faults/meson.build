# The harness compiles these for each MPI; this target shows them to the linter.
static_library(
  'faults',
  'extensions.c',
  'flow.c',
  'handlers.c',
  'pairing.c',
  'progress.c',
  c_args: mpis[0]['compile_args'],
  build_by_default: false,
)
