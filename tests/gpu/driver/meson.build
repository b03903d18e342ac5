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

# The same under AMD's name, but with none of HIP's functions: Sluice cannot ask about its memory.
shared_library(
  'amdhip64',
  objects: standin_driver.extract_all_objects(recursive: false),
  soversion: '6',
  link_language: 'cpp',
  override_options: ['b_sanitize=none'],
  build_by_default: false,
)
