# The harness compiles these for each MPI; this target shows them to the linter.
static_library(
  'protocol',
  'floods.c',
  'flushes.c',
  'pipelines.c',
  'short_pieces.c',
  'traps.c',
  c_args: mpis[0]['compile_args'],
  build_by_default: false,
)
