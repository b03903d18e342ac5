# shellcheck shell=sh
# Tells which launcher a command is, and how it is configured.

# identify_launcher COMMAND [ARGUMENT]...: sets $launcher to its kind, to `other` for one that
# passes the environment on by itself, or to nothing; and $launcher_path to its real file.
identify_launcher() {
  case ${1##*/}:${2-} in
    srun:*) launcher=slurm ;;
    aprun:* | jsrun:*) launcher=${1##*/} ;;
    flux:run | flux:submit) launcher=flux ;;
    mpirun* | mpiexec* | orterun:* | prterun:* | oshrun:*) launcher=other ;;
    *) launcher='' && return ;;
  esac
  launcher_path=$(readlink -f -- "$(command -v -- "$1")")
  [ "$launcher" = other ] || return 0
  case $launcher_path in
    */orterun | */prterun | */prte) launcher=openmpi ;;
    */mpiexec.hydra) launcher=hydra ;;
    */mpirun_rsh) launcher=rsh ;;
    */pals/[0-9]*/bin/mpi*) launcher=pals ;;
    *)
      case $("$1" --version 2>&1 </dev/null) in
        *'Open MPI'* | *OpenRTE*) launcher=openmpi ;;
        *HYDRA* | *'Intel(R) MPI'*) launcher=hydra ;;
      esac
      ;;
  esac
}

# Prints the folder of the launcher's site-wide Open MPI configuration.
openmpi_configuration() {
  case $launcher_path in
    /usr/bin/*) echo /etc/openmpi ;;
    *) printf '%s\n' "${launcher_path%/*/*}/etc" ;;
  esac
}

# Prints an Open MPI parameter from the environment, or else from the first file that sets it.
# ompi_info knows too, but takes longer than a small job.
openmpi_parameter() (
  printenv "OMPI_MCA_$1" && return
  files=${HOME-}/.openmpi/mca-params.conf,$(openmpi_configuration)/openmpi-mca-params.conf
  IFS=,
  for file in ${OMPI_MCA_mca_base_param_files:-$files}; do
    sed -n "s/^[[:blank:]]*$1[[:blank:]]*=[[:blank:]]*\\(.*[^[:blank:]]\\).*/\\1/p" "$file" \
      2>/dev/null | tail -n 1 | grep . && return
  done
)

# Whether a launcher's option takes a value that could pass for the program, as in `-launcher ssh`.
# The others need not be known: a word that is no program is their value.
takes_a_name() {
  case $launcher:${1#-} in
    openmpi:*launch-agent | openmpi:*app | hydra:launcher* | hydra:bootstrap* | hydra:configfile) ;;
    *:H | *:host | *:-host | *:hosts | hydra:f | *:*hostfile | *:*machinefile) ;;
    slurm:[ACJeiopqw] | slurm:-account | slurm:-constraint | slurm:-job-name | slurm:-partition) ;;
    slurm:-qos | slurm:-*prolog | slurm:-*epilog) ;;
    flux:[Bq] | flux:-bank | flux:-job-name | flux:-queue) ;;
    *) return 1 ;;
  esac
}
