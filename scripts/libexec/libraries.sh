# shellcheck shell=sh
# Finds the MPI library behind a program or a launcher, for doctor and probe.

mpi_probe=$libexec/probe/mpi-probe

# Reads paths, and prints those that are an MPI's C library, with their links resolved. Cray's are
# named for a compiler, as in libmpi_amd and libmpich_gnu_82.
mpi_libraries_among() {
  kinds='abi|amd|aocc|cray|crayclang|gnu|ibm|intel|nvidia|pgi'
  grep -E "/libmpi(ch)?(_($kinds)(_[0-9]+)?(_m[pt])?)?(-[0-9a-f]+)?\.so[.0-9]*\$" |
    while IFS= read -r path; do readlink -e -- "$path"; done | sort -u
}

# Sets $language and $binding if the file is an interpreter that loads its MPI with a package.
is_interpreter() {
  case ${1##*/} in
    *.py | *.[Rr] | *.jl) return 1 ;;
    python | python[0-9-]* | pypy*) language=Python binding=mpi4py ;;
    R | Rscript) language=R binding='Rmpi or pbdMPI' ;;
    julia | julia-[0-9]*) language=Julia binding=MPI.jl ;;
    *) return 1 ;;
  esac
}

# Prints the file that runs when the program is started: a script's interpreter, or else itself.
# An interpreter may be a script too, as pyenv's and R's are.
executable_of() (
  case $1 in
    */*) file=$1 ;;
    *) file=$(command -v -- "$1") || file=./$1 ;;
  esac
  [ -f "$file" ] || return
  if ! is_interpreter "$file" && [ "$(head -c 2 -- "$file" | tr -d '\0')" = '#!' ]; then
    file=$(sed -E '1!d; s/^#! *([^ ]*\/env +(-S +)?)?//; s/[[:space:]].*//' "$file")
  else
    case $file in
      *.py) file=python3 ;;
      *.[Rr]) file=Rscript ;;
      *.jl) file=julia ;;
    esac
  fi
  command -v -- "$file" || printf '%s\n' "$file"
)

# Has an interpreter load its binding, which may choose an MPI only then, and print its memory map.
map_of_interpreter() {
  case $language in
    Python) "$1" -c 'import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
print(open("/proc/self/maps").read())' ;;
    # Loading the package itself would start the MPI.
    R) "${1%script}" --slave \
      -e 'name <- basename(find.package(c("Rmpi", "pbdMPI"), quiet = TRUE))[1]' \
      -e 'dyn.load(system.file("libs", paste0(name, ".so"), package = name))' \
      -e 'writeLines(readLines("/proc/self/maps"))' ;;
    Julia) "$1" -e 'using MPI; foreach(println, eachline("/proc/self/maps"))' ;;
  esac </dev/null
}

# Prints the libraries that an executable loads.
libraries_of() {
  if is_interpreter "$1"; then
    map_of_interpreter "$1" | sed -n 's|^[^/]*/|/|p'
  else
    ldd -- "$1" | sed -n 's|^[^/]*\(/.*\) (0x.*|\1|p'
  fi 2>/dev/null
}

# Whether the launcher that identify_launcher found can start programs of this library.
launcher_suits() {
  case $launcher:$("$mpi_probe" version "$1" 2>/dev/null) in
    openmpi:'Open MPI'*) ;;
    openmpi:* | hydra:'Open MPI'*) return 1 ;;
  esac
}

# Prints the library that was installed with that launcher.
library_of_launcher() (
  case $launcher in
    openmpi | hydra | rsh | other) ;;
    *) return 1 ;;
  esac
  prefix=${launcher_path%/*/*}
  for folder in "$prefix"/lib/release "$prefix"/lib "$prefix"/lib64 "$prefix"/lib/*-linux-gnu*; do
    printf '%s\n' "$folder"/libmpi.so* "$folder"/libmpich.so* | mpi_libraries_among
  done | while IFS= read -r candidate; do
    launcher_suits "$candidate" && printf '%s\n' "$candidate" && break
  done | grep .
)
