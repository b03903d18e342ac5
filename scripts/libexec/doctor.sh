# shellcheck shell=sh
# `sluice doctor`: checks what a job needs, and gives the cure for each problem.

print_help() {
  cat <<'END'
Usage: sluice doctor [--launcher=COMMAND] [PROGRAM]
Check that Sluice can serve PROGRAM, or the launcher's own MPI, on this host.
PROGRAM is an MPI program; Python, R or Julia; or a script for one of those.

  --launcher=COMMAND  the launcher to check (default: the first on PATH)
  --help              print this help

The exit status is 1 if there is a problem.
END
}

fine() {
  printf 'ok       %s\n' "$*"
}

note() {
  printf 'note     %s\n' "$*"
}

# problem WHAT FIX
problem() {
  printf 'PROBLEM  %s\n         Fix: %s\n' "$1" "$2"
  problems=$((problems + 1))
}

check_installation() {
  if [ -r "$library" ]; then
    fine "Sluice: $library"
  else
    problem "Sluice: $library is missing." "install Sluice again, or move its folders together."
  fi
}

# Sets $libraries to those that the program loads, and $mpi to the MPI among them.
check_program() {
  if ! executable=$(executable_of "$1") || [ ! -f "$executable" ]; then
    problem "Program: ${executable:-$1} does not exist." "give the path of the program."
    return
  fi
  if is_static "$executable" && ! is_interpreter "$executable"; then
    problem "Program: $executable is static, so nothing can be preloaded on it." \
      "link it again without -static (on a Cray, with CRAYPE_LINK_TYPE=dynamic)."
    return
  fi
  missing=$(ldd -- "$executable" 2>&1 | awk '/=> not found/ { printf " %s", $1 }')
  libraries=$(libraries_of "$executable")
  mpi=$(printf '%s\n' "$libraries" | mpi_libraries_among)
  if [ -u "$executable" ] || [ -g "$executable" ]; then
    problem "Program: $executable is setuid or setgid, so the loader ignores LD_PRELOAD." \
      "chmod ug-s $executable"
  fi
  if [ -n "$missing" ]; then
    problem "Program: $executable needs libraries that are not found:$missing" \
      "load the module of its MPI, or add their folder to LD_LIBRARY_PATH."
  elif [ "$(printf '%s' "$mpi" | grep -c .)" -gt 1 ]; then
    problem "Program: $executable loads several MPIs: $(printf '%s' "$mpi" | tr '\n' ' ')" \
      "build it and all its libraries with the same mpicc."
    mpi=''
  elif [ -n "$mpi" ]; then
    fine "Program: $executable loads $mpi"
  elif is_interpreter "$executable"; then
    problem "Program: $executable cannot import $binding." \
      "install $binding for this $language, or activate the environment that has it."
  elif grep -q PMPI_Init "$executable"; then
    problem "Program: $executable has its MPI linked into it, out of Sluice's reach." \
      "link it again with the MPI's shared library."
  else
    problem "Program: $executable loads no MPI library at start." \
      "name the MPI program itself. If it opens its MPI later, name the library that does."
  fi
}

# Prints the launcher that was installed with $mpi.
own_launcher() (
  for prefix in "${mpi%/lib*/*}" "${mpi%%/lib*/*}"; do
    for candidate in "$prefix"/bin/mpiexec "$prefix"/bin/mpiexec.*; do
      [ -x "$candidate" ] || continue
      identify_launcher "$candidate"
      [ "$(library_of_launcher)" = "$mpi" ] && printf '%s\n' "$candidate" && return
    done
  done
  echo "the mpiexec of that MPI"
)

# Without a program, also sets $mpi to the launcher's library.
check_launcher() {
  for command in mpirun mpiexec srun jsrun aprun flux; do
    command=$(command -v -- "${1:-$command}") && break
  done
  if [ -z "$command" ]; then
    problem "Launcher: ${1:-mpirun, mpiexec or srun} is not on PATH." "load the module of your MPI."
    return
  fi
  identify_launcher "$command"
  launchers_mpi=$(library_of_launcher)
  [ -n "$program" ] || mpi=$launchers_mpi
  if [ -z "$mpi" ]; then
    note "Launcher: $command; there is no program's MPI to compare it with."
  elif [ "$launchers_mpi" = "$mpi" ]; then
    fine "Launcher: $command belongs to $mpi"
  elif ! launcher_suits "$mpi" || [ "$launcher:${launchers_mpi:+other}" = openmpi:other ]; then
    problem "Launcher: $command belongs to another MPI, so each rank may run as a job of its own." \
      "start the job with $(own_launcher)"
  else
    note "Launcher: $command was not installed with this MPI, but may work. If not: $(own_launcher)"
  fi
}

check_back_end() {
  if ! abi=$("$mpi_probe" abi "$mpi" 2>&1); then
    problem "MPI: $mpi does not load: $abi" "load the module of this MPI."
    return
  fi
  name=$("$mpi_probe" version "$mpi" | tr -s '\t ' ' ')
  if [ -r "${library%/*}/sluice/$abi.so" ]; then
    fine "Back end: $abi, for $name"
    check_network
  elif [ "$abi" = unknown ]; then
    problem "Back end: none can serve $mpi, so every call would be forwarded unsplit." \
      "use an MPI with the MPICH, Open MPI or standard ABI."
  else
    problem "Back end: $abi, for $name, is not installed." \
      "build Sluice again with: meson setup build -Dmpicc=/path/to/this/mpicc"
  fi
}

# Starts the MPI alone under Sluice, whose log then tells which network it chose.
check_network() {
  if ! said=$(LD_PRELOAD=$library SLUICE_LOG=on SLUICE_REPORT=off \
    timeout 30 "$mpi_probe" start "$mpi" 2>&1 </dev/null); then
    note "Network: the MPI does not start here without its launcher; sluice --log names it in a job"
    return
  fi
  account=$(printf '%s\n' "$said" | sed -n 's/^sluice: .*: \(the limit is \)/\1/p')
  case $said in
    *'carries at most'*) problem "Network: $account." "unset SLUICE_LIMIT, or lower it." ;;
    *) fine "Network: ${account:-none that states a ceiling, so the limit is SLUICE_LIMIT or its default}" ;;
  esac
}

# Cray MPICH moves GPU memory with a library of its own, which only some programs are linked to.
check_gpu_transport() {
  [ "${MPICH_GPU_SUPPORT_ENABLED-}" = 1 ] || return 0
  "$mpi_probe" version "$mpi" 2>/dev/null | grep -q 'CRAY MPICH' || return 0
  case $libraries$inherited_preload in
    *libmpi_gtl_*) fine "GPU transport: Cray's GTL library is loaded" && return ;;
  esac
  case ${CRAY_ACCEL_TARGET-} in
    amd*) gtl=libmpi_gtl_hsa.so ;;
    nvidia*) gtl=libmpi_gtl_cuda.so ;;
    *) gtl='libmpi_gtl_cuda.so (NVIDIA) or libmpi_gtl_hsa.so (AMD)' ;;
  esac
  gtl="$gtl from ${CRAY_MPICH_ROOTDIR:-\$CRAY_MPICH_ROOTDIR}/gtl/lib"
  problem "GPU transport: MPICH_GPU_SUPPORT_ENABLED=1 without the GTL library aborts MPI_Init." \
    "link with a craype-accel module loaded, or preload $gtl, or set the variable to 0."
}

check_cuda() {
  cuda=$("$mpi_probe" cuda 2>/dev/null) || cuda=none
  case $cuda in
    none) fine "CUDA: no driver on this host" && return ;;
    *' 0') note "CUDA: driver ${cuda% *}, but it offers no GPU on this host" && return ;;
  esac
  fine "CUDA: driver ${cuda% *}, GPUs: ${cuda#* }"
  @SERVES_CUDA@ || problem "CUDA: Sluice was built without it, and takes GPU memory for host memory." \
    "build Sluice again with: meson setup build -Dcuda=enabled -Dgpu_headers=/folder/of/cuda.h"
  [ -n "$mpi" ] || return 0
  case $(timeout 30 "$mpi_probe" cuda-aware "$mpi" 2>/dev/null </dev/null | tail -n 1) in
    yes) fine "CUDA-aware MPI: yes" ;;
    no) note "CUDA-aware MPI: no; it cannot take device pointers by itself" ;;
    *) note "CUDA-aware MPI: it does not say; sluice probe tries device memory" ;;
  esac
}

check_shared_memory() {
  megabytes=$(df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 { print int($4 / 1024) }')
  if [ -w /dev/shm ] && [ "${megabytes:-0}" -ge 256 ]; then
    fine "/dev/shm: $megabytes MiB free"
  else
    problem "/dev/shm: ${megabytes:-0} MiB free; ranks that run out of it die of a bus error." \
      "remove old files there, or give it 1 GiB or more (in Docker, --shm-size=1g)."
  fi
}

check_locked_memory() {
  locked=$(awk '/^Max locked memory/ { print $4 == "unlimited" ? $4 : int($4 / 1024) " KiB" }' \
    /proc/self/limits)
  set -- /sys/class/infiniband/* /sys/class/cxi/*
  if [ "$locked" = unlimited ]; then
    fine "Locked memory: unlimited"
  elif [ -e "$1" ] || [ -e "$2" ]; then
    problem "Locked memory: $locked, but the RDMA adapter must pin every large message." \
      "ulimit -l unlimited, or ask for memlock to be unlimited in /etc/security/limits.conf."
  else
    fine "Locked memory: $locked, and no RDMA adapter needs more"
  fi
}

run_command() {
  program='' chosen_launcher='' mpi='' problems=0
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) print_help && return ;;
      --launcher | --launcher=*) read_value "$@" && shift "$taken" && chosen_launcher=$value ;;
      -*) usage_error "unrecognized option '$1'" ;;
      *) program=$1 && break ;;
    esac
  done

  check_installation
  [ -z "$program" ] || check_program "$program"
  check_launcher "$chosen_launcher"
  [ -z "$mpi" ] || check_back_end
  [ -z "$program" ] || [ -z "$mpi" ] || check_gpu_transport
  check_cuda
  check_shared_memory
  check_locked_memory
  [ "$problems" -eq 0 ]
}
