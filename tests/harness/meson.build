foreach name : ['own_host', 'yield']
  shared_module(name, name + '.c', dependencies: dependency('dl'), override_options: ['b_sanitize=none'])
endforeach

catch_main = static_library(
  'catch_main',
  'catch_main.cpp',
  dependencies: catch2,
  override_options: unoptimized,
  build_by_default: false,
)
