large_count_header = custom_target(
  output: 'large_count.h',
  command: generate,
  depend_files: table,
  install: true,
  install_dir: get_option('includedir') / 'sluice',
)
