# rattler-build build --recipe scripts/packaging/conda -c conda-forge
#
# An environment holds one MPI, so there is a package for each in variants.yaml.
package:
  name: sluice
  version: 0.1.0

source:
  path: ../../..

build:
  string: ${{ mpi }}_h${{ hash }}_0
  script:
    - meson setup build ${MESON_ARGS} -Dmpicc=${PREFIX}/bin/mpicc
    - meson compile -C build -j ${CPU_COUNT}
    - meson install -C build

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ compiler('cxx') }}
    - meson
    - ninja
    - pkg-config
  host:
    - ${{ mpi }}
    - libunwind
    - elfutils
  run:
    - ${{ mpi }}
  # Sluice links to no MPI, and serves every version of this one.
  ignore_run_exports:
    by_name:
      - ${{ mpi }}

tests:
  - script:
      - sluice --version
      - sluice doctor | grep '^ok  *Back end'

about:
  summary: Splits the oversized messages of unmodified MPI programs
