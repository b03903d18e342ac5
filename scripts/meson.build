version = {'VERSION': meson.project_version()}
libexec_dir = get_option('libexecdir') / 'sluice'
render_settings = [python, files('render_settings.py'), '--version', meson.project_version()]

# An installed file finds the others by relative paths, so that the tree can be moved.
folders = {
  'BINDIR': get_option('bindir'),
  'INCLUDEDIR': get_option('includedir'),
  'LIBDIR': get_option('libdir'),
  'LIBEXEC': libexec_dir,
  'PYTHON': get_option('datadir') / 'sluice/python',
}
relocatable = {
  'sluice.in': get_option('bindir') / 'sluice',
  'packaging/modulefile.in': get_option('datadir') / 'modulefiles/sluice' / meson.project_version(),
  'packaging/modulefile-on.in': get_option('datadir') / 'modulefiles/sluice-on' / meson.project_version(),
  'packaging/start-orted.in': libexec_dir / 'start-orted',
  'packaging/sluice.pc.in': get_option('libdir') / 'pkgconfig/sluice.pc',
}
fs = import('fs')
foreach template, destination : relocatable
  substitutions = version
  foreach key, folder : folders
    from = get_option('prefix') / fs.parent(destination)
    path = run_command('realpath', '-ms', '--relative-to', from, get_option('prefix') / folder, check: true)
    substitutions += {key: path.stdout().strip()}
  endforeach
  install_data(
    configure_file(input: template, output: '@BASENAME@.installed', configuration: substitutions),
    rename: fs.name(destination),
    install_dir: fs.parent(destination),
  )
endforeach

shared_module(
  'asan_options',
  'packaging/asan_options.c',
  name_prefix: '',
  install: true,
  install_dir: get_option('libdir') / 'sluice',
)

configure_file(
  input: 'sluice.in',
  output: 'sluice',
  configuration: {'LIBEXEC': 'libexec', 'LIBDIR': '../interpose', 'PYTHON': '../python'},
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
