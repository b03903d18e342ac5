# The harness compiles these for each MPI; this target shows them to the linter.
static_library(
  'harmless',
  'endings.c',
  'errors.c',
  'legal_displacements.c',
  'no_threads.c',
  'ordinary.c',
  'quiet.c',
  'split.c',
  c_args: mpis[0]['compile_args'],
  build_by_default: false,
)
