# shellcheck shell=sh
# Warns when a job ends and Sluice attached to none of its ranks.
#
# The library deletes the witness file that _SLUICE_UNATTACHED names. A detached watcher, gone as
# soon as the file is, speaks if the job ends first. It must know that a rank could reach the file,
# or it would blame a healthy job on another host.

# create_witness [FOLDER]: falls back on the folder for temporary files.
create_witness() {
  witness=''
  # An outer `sluice` is watching already.
  [ -z "${_SLUICE_UNATTACHED-}" ] || return 0
  witness=$({
    [ -n "${1-}" ] && mktemp "$1/.sluice.XXXXXXXX" || mktemp "${TMPDIR:-/tmp}/sluice.XXXXXXXX"
  } 2>/dev/null) || return 0
  assign _SLUICE_UNATTACHED "$witness"
}

# A job that ended stays a zombie while its parent reads the standard error that the watcher holds.
job_is_running() {
  read -r status 2>/dev/null <"/proc/$$/stat" || return
  case ${status##*) } in
    Z*) return 1 ;;
  esac
}

# watch CONDITION PROGRAM: the condition tells whether a rank could reach the witness.
watch() {
  [ -n "$witness" ] || return 0
  (
    trap 'rm -f "$witness"' EXIT
    trap 'exit 1' HUP TERM PIPE
    [ -r "/proc/$$/stat" ] || exit
    while [ -e "$witness" ] && job_is_running; do
      sleep 0.1
    done
    if [ -e "$witness" ] && "$@"; then
      echo "sluice: Sluice attached to no rank: $2 made no MPI call, is linked statically, or" \
        "lost LD_PRELOAD on the way. Run: sluice doctor $2" >&2
    fi
  ) </dev/null >/dev/null &
}

# Whether a list of hosts, such as a:4,b:4, starts with this one.
starts_with_this_host() {
  for name in localhost 127.0.0.1 "$(uname -n)" "$(uname -n | cut -d . -f 1)"; do
    [ "$name" != "${1%%[:, ]*}" ] || return 0
  done
  return 1
}

# Whether the launcher surely starts a rank on this host.
launch_runs_here() {
  case "$options " in
    *NOLOCAL* | *nolocal* | *rankfile* | *'-rf '* | *dvm* | *hnp*) return 1 ;;
    *-host* | *-machine* | *' -'[Hf]' '*)
      starts_with_this_host "$first_hosts"
      return
      ;;
  esac
  if env | grep -Eiq '^((PBS|LSB|COBALT)_JOBID|FLUX_URI|[^=]*(host|node|rank)_?file)='; then
    return 1
  fi
  # A batch script runs on the job's first node; the shell of salloc does not.
  if [ -n "${SLURM_JOB_ID-${SLURM_JOBID-}}" ]; then
    [ "${SLURM_NODEID-}" = 0 ]
    return
  fi
  [ "$launcher" = openmpi ] || return 0
  folder=$(openmpi_configuration)
  ! grep -qs '^[[:blank:]]*[[:alnum:]]' "$folder"/*-default-hostfile &&
    ! grep -qs '^[^#]*hostfile' "$folder"/*.conf "${HOME-}"/.openmpi/*.conf "${HOME-}"/.prte/*.conf
}

# Whether `sluice` can go before the program and leave the job as it is. The word must surely be the
# program, be found by the shell as by the launcher, and be no file that the launcher itself uses.
program_can_be_wrapped() {
  case "$options " in
    *preload* | *' -s '* | *-path* | *debug* | *gdb* | *'-tv '* | *tool* | *'-aps '*) return 1 ;;
  esac
  case $program in
    sluice | */sluice) return 1 ;;
    */*) is_program "$program" ;;
    *) ! $program_follows_option && [ ! -e "$program" ] && is_program "$program" ;;
  esac
}

# An open, unlike a test, makes a network file system ask its server.
task_left_its_mark() {
  read -r _ 2>/dev/null <"$witness"
}

# Sets $wraps_program if the watching has to be left to rank 0.
watch_launch() {
  [ -n "$program" ] || return 0
  case "$launcher:$options " in
    other:* | openmpi:*'-app '* | hydra:*-configfile*) ;;
    slurm:*)
      # Slurm kills what a task leaves behind, so the watcher stays here. Hosts tend to share $HOME.
      [ -z "${SLURM_TASK_PROLOG-}" ] || return 0
      create_witness "${HOME-}"
      [ -z "$witness" ] || assign SLURM_TASK_PROLOG "$libexec/task-prolog.sh"
      watch task_left_its_mark "$program"
      ;;
    *)
      if launch_runs_here; then
        create_witness && watch true "$program"
      elif program_can_be_wrapped; then
        wraps_program=true
      fi
      ;;
  esac
}

# A command that no launcher started may be a script that starts ranks elsewhere.
calls_mpi_itself() {
  file=$(command -v -- "$1")
  [ -f "$file" ] && [ "$(head -c 4 "$file" | tail -c 3)" = ELF ] && grep -qi mpi_init "$file"
}

# In `mpirun sluice ./app`, rank 0 watches for all: if it alone lacks Sluice, the others stop the job.
watch_program() {
  case ${PMI_RANK-${PMIX_RANK-${OMPI_COMM_WORLD_RANK-${SLURM_STEP_ID+${SLURM_PROCID-}}}}} in
    0) create_witness && watch true "$1" ;;
    '') create_witness && watch calls_mpi_itself "$1" ;;
  esac
}
