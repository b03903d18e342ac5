executable(
  'unit_tests',
  'layout.cpp',
  'libfabric.cpp',
  'settings.cpp',
  'tree.cpp',
  'wrapped.cpp',
  settings_header,
  include_directories: [engine_include, interpose_include],
  link_with: [core, catch_main],
  dependencies: catch2,
  override_options: unoptimized + one_unit,
  build_by_default: false,
)
