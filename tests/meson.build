# pytest drives every test (see conftest.py), and asks Ninja for the targets that it needs.
catch2 = dependency('catch2')

# Test code is compiled far more often than it is debugged or timed.
unoptimized = ['optimization=0', 'debug=false']

# MPI test code is compiled once per ABI, and the harness links it to each MPI of that ABI.
abi_compile_args = {}
foreach mpi : mpis
  if mpi['abi'] not in abi_compile_args
    abi_compile_args += {mpi['abi']: mpi['compile_args']}
  endif
endforeach

subdir('harness')
subdir('unit')
subdir('transport')
subdir('launch')
subdir('rescue')
subdir('bench')
subdir('ranks')
subdir('diagnostics')
subdir('harmless')
subdir('protocol')
subdir('faults')
subdir('random')
subdir('gpu')
