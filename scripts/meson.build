libexec_dir = get_option('libexecdir') / 'sluice'
render_settings = [python, files('render_settings.py'), '--version', meson.project_version()]

# The wrapper finds everything relative to itself, so it is written once for each layout.
in_build_tree = {'LIBEXEC': 'libexec', 'LIBDIR': '../interpose', 'PYTHON': '../python'}
installed = {}
foreach key, folder : {
  'LIBEXEC': libexec_dir,
  'LIBDIR': get_option('libdir'),
  'PYTHON': get_option('datadir') / 'sluice/python',
}
  from = get_option('prefix') / get_option('bindir')
  to = get_option('prefix') / folder
  installed += {key: run_command('realpath', '-ms', '--relative-to', from, to, check: true).stdout().strip()}
endforeach

sluice_wrapper = configure_file(input: 'sluice.in', output: 'sluice', configuration: in_build_tree)
install_data(
  configure_file(input: 'sluice.in', output: 'sluice.installed', configuration: installed),
  rename: 'sluice',
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x',
)

configure_file(
  input: [settings_table, 'sluice.1.in'],
  output: 'sluice.1',
  command: [render_settings, 'man', '@INPUT@'],
  capture: true,
  install_dir: get_option('mandir') / 'man1',
)
configure_file(
  input: [settings_table, 'settings.md.in'],
  output: 'settings.md',
  command: [render_settings, 'markdown', '@INPUT@'],
  capture: true,
)

subdir('libexec')
