# shellcheck shell=sh
# Prints the shell commands that carry out a command line of `sluice`, which sluice-tool reads.

# shellcheck source=scripts/libexec/environment.sh
. "$libexec/environment.sh"
# shellcheck source=scripts/libexec/programs.sh
. "$libexec/programs.sh"
# shellcheck source=scripts/libexec/openmpi.sh
. "$libexec/openmpi.sh"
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
  cat "$libexec/help.txt"
}

usage_error() {
  printf "sluice: %s\nTry 'sluice --help' for more information.\n" "$*" >&2
  exit 2
}

# The tool's answer assigns the options' variables, and calls plan_command, plan_where or plan_job.
# For a job it first sets these; $program_places counts the words from the launcher's, which is 0.
main() {
  launcher='' launcher_path='' program_places='' hooks_python=true
  set -- "$self" "$libexec" "$library" "$inherited_preload" "$@"
  steps=$("$libexec/sluice-tool" plan "$@") || exit
  eval "$steps"
}

plan_command() {
  emit exec env -u LD_PRELOAD "$libexec/sluice-tool" run "$@"
}

plan_job() {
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
