shared_module('yield', 'yield.c', dependencies: dependency('dl'), override_options: ['b_sanitize=none'])

catch_main = static_library(
  'catch_main',
  'catch_main.cpp',
  dependencies: catch2,
  override_options: unoptimized,
  build_by_default: false,
)
