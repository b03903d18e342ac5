facts = version + {'SERVES_CUDA': cuda_headers.found().to_string(), 'RANK_VARIABLES': ' '.join(rank_variables)}
foreach script : [
  'arguments.sh',
  'doctor.sh',
  'environment.sh',
  'forward.sh',
  'launchers.sh',
  'libraries.sh',
  'mpirun_rsh.sh',
  'options.sh',
  'plan.sh',
  'probe.sh',
  'programs.sh',
  'tool.sh',
  'watch.sh',
]
  configure_file(input: script, output: script, configuration: facts, install_dir: libexec_dir)
endforeach

configure_file(
  input: settings_table,
  output: 'settings.sh',
  command: [render_settings, 'shell', '@INPUT@'],
  capture: true,
  install_dir: libexec_dir,
)

executable(
  'sluice-tool',
  tool_sources,
  include_directories: engine_include,
  link_args: private_link_args,
  link_with: core,
  dependencies: system_libraries,
  install: true,
  install_dir: libexec_dir,
)

subdir('probe')
