facts = version + {'RANK_VARIABLES': ' '.join(rank_variables)}
foreach script : [
  'arguments.sh',
  'environment.sh',
  'forward.sh',
  'mpirun_rsh.sh',
  'openmpi.sh',
  'plan.sh',
  'programs.sh',
  'watch.sh',
]
  configure_file(input: script, output: script, configuration: facts, install_dir: libexec_dir)
endforeach

configure_file(
  input: [settings_table, 'help.txt.in'],
  output: 'help.txt',
  command: [render_settings, 'help', '@INPUT@'],
  capture: true,
  install_dir: libexec_dir,
)

libdw = dependency('libdw', required: false)

executable(
  'sluice-tool',
  tool_sources,
  include_directories: engine_include,
  link_args: private_link_args,
  link_with: [core, record_readers],
  dependencies: [system_libraries, libdw.partial_dependency(compile_args: true, includes: true)],
  override_options: one_unit,
  install: true,
  install_dir: libexec_dir,
)

subdir('probe')
