# shellcheck shell=sh
# Finds the MPI library behind a program or a launcher, for doctor and probe.

mpi_probe=$libexec/probe/mpi-probe

# Reads paths, and prints those that are an MPI's C library, with their links resolved.
mpi_libraries_among() {
  grep -E '/libmpi(ch|_abi|_ibm|_cray|_gnu[_0-9]*|_intel|_nvidia)?(-[0-9a-f]+)?\.so[.0-9]*$' |
    while IFS= read -r path; do readlink -e -- "$path"; done | sort -u
}

# Prints the file that runs when the program is started: a script's interpreter, or else itself.
executable_of() (
  case $1 in
    */*) file=$1 ;;
    *) file=$(command -v -- "$1") || file=./$1 ;;
  esac
  [ -f "$file" ] || return
  if [ "$(head -c 2 -- "$file" | tr -d '\0')" = '#!' ]; then
    file=$(sed -E '1!d; s/^#! *([^ ]*\/env +(-S +)?)?//; s/ .*//' "$file")
  elif [ "${file%.py}" != "$file" ]; then
    file=python3
  fi
  command -v -- "$file" || printf '%s\n' "$file"
)

is_python() {
  case ${1##*/} in
    python* | pypy*) ;;
    *) return 1 ;;
  esac
}

# Prints the MPI libraries that an executable loads. mpi4py may choose its own as it is imported.
libraries_of_executable() {
  if is_python "$1"; then
    "$1" -c 'import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
print(open("/proc/self/maps").read())' </dev/null | sed -n 's|^[^/]*/|/|p'
  else
    ldd -- "$1" | sed -n 's|^[^/]*\(/.*\) (0x.*|\1|p'
  fi 2>/dev/null | mpi_libraries_among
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
