project(
  'sluice',
  'c',
  'cpp',
  version: '0.1.0',
  meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'c_std=gnu11', 'buildtype=debugoptimized', 'warning_level=2'],
)

cxx = meson.get_compiler('cpp')
python = find_program('python3')

# One entry for each distinct MPI: {wrapper, abi, compile_args, link_args}.
mpis = []
seen_flags = []
foreach name : get_option('mpicc')
  wrapper = find_program(name, required: false)
  if not wrapper.found()
    continue
  endif
  compile_args = []
  link_args = []
  foreach flag : run_command(wrapper, '-show', check: false).stdout().split()
    if flag.startswith('-I')
      compile_args += '-isystem' + flag.substring(2)
    elif flag.startswith('-D')
      compile_args += flag
    elif flag.startswith('-L') or flag.startswith('-l') or flag.startswith('-Wl,')
      link_args += flag
    endif
  endforeach
  flags = ' '.join(compile_args + link_args)
  if flags in seen_flags
    continue
  endif
  seen_flags += flags
  compile_args += ['-DOMPI_SKIP_MPICXX', '-DMPICH_SKIP_MPICXX']
  foreach abi, macro : {'standard': 'MPI_ABI_Comm', 'openmpi': 'OPEN_MPI', 'mpich': 'MPICH_VERSION'}
    probe = abi == 'standard' ? 'static_assert(__is_same(MPI_Comm, struct MPI_ABI_Comm*));' : f'auto it = @macro@;'
    if cxx.compiles('#include <mpi.h>\n' + probe, args: compile_args)
      mpis += {'wrapper': wrapper, 'abi': abi, 'compile_args': compile_args, 'link_args': link_args}
      break
    endif
  endforeach
endforeach

# Only the header: the driver is found at run time, if the program has loaded one.
cuda_headers = dependency('', required: false)
cuda_roots = ['/usr/local/cuda', '/opt/cuda', '/usr']
foreach variable : ['CONDA_PREFIX', 'CUDA_PATH', 'CUDA_HOME']
  cuda_roots = [run_command('printenv', variable, check: false).stdout().strip()] + cuda_roots
endforeach
cuda_folders = [get_option('gpu_headers')]
foreach root : cuda_roots
  target = 'targets' / host_machine.cpu_family() + '-linux'
  cuda_folders += root == '' ? [] : [root / 'include', root / target / 'include']
endforeach
foreach folder : get_option('cuda').disabled() ? [] : cuda_folders
  if folder != '' and import('fs').exists(folder / 'cuda.h')
    cuda_headers = declare_dependency(compile_args: '-idirafter' + folder)
    break
  endif
endforeach
get_option('cuda').require(
  cuda_headers.found(),
  error_message: 'cuda.h was not found; name its folder with -Dgpu_headers',
)

settings_table = files('src/settings/settings.ini')
generate = [python, '-B', files('interpose/generate.py'), '@OUTPUT@']
table = files('interpose/calls.ini', 'interpose/table.py', 'interpose/uses.txt')

# Where launchers put a process's rank. One that another may start comes before that one.
rank_variables = [
  'OMPI_COMM_WORLD_RANK',
  'MV2_COMM_WORLD_RANK',
  'PMI_RANK',
  'PMIX_RANK',
  'PALS_RANKID',
  'ALPS_APP_PE',
  'FLUX_TASK_RANK',
  'SLURM_PROCID',
]

subdir('python')
subdir('src')
subdir('interpose')
subdir('scripts')
if get_option('tests').enabled()
  subdir('tests')
endif
