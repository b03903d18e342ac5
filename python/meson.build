# The build tree gets a copy too, which is where the uninstalled `sluice` looks for the hook.
foreach file : ['sitecustomize.py', 'sitecustomize_sluice.py']
  configure_file(
    input: file,
    output: file,
    copy: true,
    install_dir: get_option('datadir') / 'sluice/python',
  )
endforeach
subdir('sluice_mpi4py')
