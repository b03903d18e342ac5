# shellcheck shell=sh
# Warns when a job ends and Sluice attached to none of its ranks.
#
# The library deletes the witness file that _SLUICE_UNATTACHED names. A detached watcher, gone as
# soon as the file is, speaks if the job ends first. Only a rank on this host can reach the file,
# so the watcher keeps quiet unless it knows that one ran here.

create_witness() {
  witness=''
  # An outer `sluice` is watching already.
  [ -z "${_SLUICE_UNATTACHED-}" ] || return 0
  witness=$(mktemp "${TMPDIR:-/tmp}/sluice.XXXXXXXX" 2>/dev/null) || return 0
  assign _SLUICE_UNATTACHED "$witness"
}

# A job that ended stays a zombie while its parent reads the standard error that the watcher holds.
job_is_running() {
  read -r status 2>/dev/null <"/proc/$$/stat" || return
  case ${status##*) } in
    Z*) return 1 ;;
  esac
}

# watch CONDITION PROGRAM: the condition tells whether a rank ran on this host.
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

# launch_runs_here PROGRAM: whether the launcher surely starts a rank on this host.
launch_runs_here() {
  case $launcher:$1 in
    *: | slurm:* | other:*) return 1 ;;
  esac
  case "$options " in
    *NOLOCAL* | *nolocal* | *rankfile* | *'-rf '* | *dvm* | *hnp* | *'-app '* | *config*) return 1 ;;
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
