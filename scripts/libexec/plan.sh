# shellcheck shell=sh
# Reads the command line of `sluice`, and prints the shell commands that carry it out.

# shellcheck source=scripts/libexec/options.sh
. "$libexec/options.sh"
# shellcheck source=/dev/null # generated from settings.ini
. "$libexec/settings.sh"
# shellcheck source=scripts/libexec/environment.sh
. "$libexec/environment.sh"
# shellcheck source=scripts/libexec/programs.sh
. "$libexec/programs.sh"
# shellcheck source=scripts/libexec/launchers.sh
. "$libexec/launchers.sh"
# shellcheck source=scripts/libexec/arguments.sh
. "$libexec/arguments.sh"
# shellcheck source=scripts/libexec/forward.sh
. "$libexec/forward.sh"
# shellcheck source=scripts/libexec/mpirun_rsh.sh
. "$libexec/mpirun_rsh.sh"
# shellcheck source=scripts/libexec/watch.sh
. "$libexec/watch.sh"

# Sets $quoted to the words, written so that the shell reads them back as they are.
quote() {
  quoted=
  for rest; do
    quoted="$quoted '"
    while :; do
      case $rest in
        *\'*) quoted="$quoted${rest%%\'*}'\\''" rest=${rest#*\'} ;;
        *) break ;;
      esac
    done
    quoted="$quoted$rest'"
  done
}

# Adds one command to the plan.
emit() {
  quote "$@"
  printf '%s\n' "$quoted"
}

# assign NAME VALUE: exports the variable, here and in the job.
assign() {
  export "$1=$2"
  emit export "$1=$2"
}

print_help() {
  cat <<END
Usage: sluice [OPTION]... LAUNCHER [ARGUMENT]...
  or:  LAUNCHER [ARGUMENT]... sluice [OPTION]... PROGRAM [ARGUMENT]...
  or:  sluice [OPTION]... COMMAND [ARGUMENT]...
Run an unmodified MPI job with its oversized messages split into chunks.
LAUNCHER is mpirun, mpiexec, srun, flux run, jsrun, aprun or mpirun_rsh.

Commands:
  doctor [PROGRAM]      check that Sluice can serve a program on this host
  probe LAUNCHER ...    find the sizes at which the MPI fails, and the limit to set
  where [LAUNCHER ...]  ask a running job where it stands, on this host or on those
                        that the launcher reaches
  options               print every setting, its value, and where that came from

Options, each of which sets the SLUICE_ variable of the same name:
$(print_flags)
  --help
      Print this help.
  --version
      Print the version.

Example: sluice --limit 64MiB mpirun -n 4 ./app
END
}

# look_up KEY COLUMN: prints that part of a row of $in_force.
look_up() {
  printf '%s\n' "$in_force" | grep "^$1$(printf '\t')" | cut -f "$2"
}

# print_setting NAME DEFAULT HELP: one entry of `sluice options`.
print_setting() {
  origin=$(look_up "$1" 2) current=$(look_up "$1" 3-)
  case "$flagged :$origin" in
    *" $1 "*':the environment') origin='the command line' ;;
    *:) origin='the default' current=$2 ;;
  esac
  printf '%s\n    default: %s\n    current: %s\n    from:    %s\n%s\n\n' \
    "$1" "$2" "${current:-unset}" "$origin" "$3"
}

plan_options() {
  in_force=$("$libexec/sluice-tool" settings "${library%/*}")
  status=$?
  emit printf '%s\n\n' "$(print_settings)"
  emit printf '%s\n' "The site's file: $(look_up site 2)" "The user's file: $(look_up user 2)"
  emit exit "$status"
}

main() {
  tool='' variable='' implied='' flagged=''
  while [ $# -gt 0 ]; do
    case $1 in
      -h | --help) emit exec printf '%s\n' "$(print_help)" && return ;;
      -V | --version) emit exec echo "sluice (Sluice) @VERSION@" && return ;;
      --) shift && plan_job "$@" && return ;;
      -*) ;;
      *) break ;;
    esac
    look_up_flag "${1%%=*}" || usage_error "unrecognized option '${1%%=*}'"
    case $1:$implied in
      --no-*=*) usage_error "option '${1%%=*}' takes no value" ;;
      *=* | *:) read_value "$@" ;;
      *) value=$implied taken=1 ;;
    esac
    assign "$variable" "$value"
    flagged="$flagged $variable"
    shift "$taken"
  done

  case ${1-} in
    options)
      [ $# -eq 1 ] || usage_error "'options' takes no arguments"
      plan_options
      ;;
    where) shift && plan_where "$@" ;;
    doctor | probe)
      emit exec env -u LD_PRELOAD sh "$libexec/tool.sh" "$self" "$library" "$inherited_preload" "$@"
      ;;
    *) plan_job "$@" ;;
  esac
}

plan_job() {
  [ $# -gt 0 ] || usage_error "no command to run"
  if ! command -v -- "$1" >/dev/null; then
    echo "sluice: $1: command not found" >&2
    exit 127
  fi
  identify_launcher "$@"
  prepare_environment
  case $launcher in
    '')
      watch_program "$1"
      emit exec "$@"
      ;;
    rsh) plan_rsh_launch "$@" ;;
    *) plan_launch "$@" ;;
  esac
}
