# shellcheck shell=sh
# Watches a job from outside: for its last word, and to warn if Sluice attached to none of its ranks.
#
# The library deletes the witness file that _SLUICE_UNATTACHED names. A detached watcher, gone as
# soon as the file is, speaks if the job ends first. It must know that a rank could reach the file,
# or it would blame a healthy job on another host.
#
# The warning is a convenience, so nothing is added to the job for it: a prolog, or `sluice` before
# the program, would fail every rank that cannot see Sluice's files.

# Leaves a process that keeps the records of the ranks on this host; see src/tool/watch.hpp.
keep_records() {
  # An outer `sluice` on this host has one already.
  [ -z "${_SLUICE_RECORDS-}" ] || [ ! -e "${_SLUICE_RECORDS%%:*}" ] || return 0
  records=$("$libexec/sluice-tool" watch $$ </dev/null) || return 0
  assign _SLUICE_RECORDS "$records"
}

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

# Whether mpirun or mpiexec surely starts a rank on this host.
mpirun_runs_here() {
  case "$options " in
    *'-app '* | *-configfile*) return 1 ;;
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

# On a node of an allocation, a step runs there if it has no other, or takes them all.
srun_runs_here() {
  case $options in
    *--jobid* | *--het-group* | *--pack-group*) return 1 ;;
  esac
  [ -n "${SLURMD_NODENAME-}" ] && { [ "${SLURM_JOB_NUM_NODES-}" = 1 ] || [ -z "$options" ]; }
}

launch_runs_here() {
  case $launcher in
    openmpi | hydra) mpirun_runs_here ;;
    slurm) srun_runs_here ;;
    *) return 1 ;;
  esac
}

# A container may have a /tmp of its own. Slurm's plugins also take their options from variables.
may_enter_container() {
  { printf '%s\n' "$@" && env; } | grep -Eq \
    -e '^(--container|--environment|PYXIS_|_?SLURM_SPANK_)' \
    -e '^([^=]*/)?(apptainer|singularity|shifter|sarus|ch-run|enroot|docker|podman(-hpc)?)$'
}

# With no witness, this cause at least shows in the program's file.
warn_if_static() {
  if file=$(command -v -- "$1") && is_static "$file" && calls_mpi_itself "$file"; then
    echo "sluice: $1 is linked statically, so it runs without Sluice. Run: sluice doctor $1" >&2
  fi
}

watch_launch() {
  keep_records
  [ -n "$program" ] || return 0
  if launch_runs_here && ! may_enter_container "$@"; then
    create_witness && watch true "$program"
  else
    warn_if_static "$program"
  fi
}

# A command that no launcher started may be a script that starts ranks elsewhere.
calls_mpi_itself() {
  file=$(command -v -- "$1")
  is_binary "$file" && grep -qiE 'mpi_(session_)?init' "$file"
}

# Prints the rank that a launcher has given this process, if one has.
launched_rank() {
  [ -n "${SLURM_STEP_ID+set}" ] || unset SLURM_PROCID # A batch script has it too.
  names='@RANK_VARIABLES@'
  for name in $names; do
    inherited "$name"
    [ -z "$value" ] || break
  done
  echo "$value"
}

# In `mpirun sluice ./app`, rank 0 watches for all: if it alone lacks Sluice, the others stop the job.
watch_program() {
  case $(launched_rank) in
    0) create_witness && watch true "$1" ;;
    '') keep_records && create_witness && watch calls_mpi_itself "$1" ;;
  esac
}

plan_where() {
  choices=''
  while :; do
    case ${1-} in
      -h | --help) emit exec printf '%s\n' "$(print_help)" && return ;;
      --job=?* | --pid=?*) choice=$1 && shift ;;
      --job | --pid)
        [ $# -gt 1 ] || usage_error "option '$1' needs a value"
        choice=$1=$2 && shift 2
        ;;
      -*) usage_error "'where' takes --job=ID, --pid=PID and a launcher's command line" ;;
      *) break ;;
    esac
    # A launcher such as ssh gives these words to a shell.
    case $choice in
      --pid=*[!0-9]* | --job=*[!A-Za-z0-9._+-]*) usage_error "'${choice#*=}' is not an ID" ;;
    esac
    choices="$choices $choice"
  done
  quote "$@" "$libexec/sluice-tool"
  asking=$quoted
  quote "$libexec/sluice-tool"
  echo "unset LD_PRELOAD; $asking where ask$choices | $quoted where merge"
}
