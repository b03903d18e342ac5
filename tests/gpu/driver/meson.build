standin_driver = shared_library(
  'cuda',
  'allocate.cpp',
  'context.cpp',
  'copy.cpp',
  'entry.cpp',
  'memory.cpp',
  'stream.cpp',
  soversion: '1',
  dependencies: cuda_headers,
  # The handles that it keeps for ever would count as leaks, and it must load in any program.
  override_options: ['optimization=1', 'debug=false', 'b_sanitize=none', 'unity=on', 'unity_size=8'],
)
