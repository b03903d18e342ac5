# shellcheck shell=sh
# Runs `sluice doctor` or `sluice probe`, with what the wrapper found out.

libexec=${0%/*} self=$1 library=$2 inherited_preload=$3 tool=$4
shift 4

# shellcheck source=scripts/libexec/options.sh
. "$libexec/options.sh"
# shellcheck source=scripts/libexec/programs.sh
. "$libexec/programs.sh"
# shellcheck source=scripts/libexec/launchers.sh
. "$libexec/launchers.sh"
# shellcheck source=scripts/libexec/libraries.sh
. "$libexec/libraries.sh"
case $tool in
  doctor)
    # shellcheck source=scripts/libexec/doctor.sh
    . "$libexec/doctor.sh"
    ;;
  probe)
    # shellcheck source=scripts/libexec/probe.sh
    . "$libexec/probe.sh"
    ;;
esac
run_command "$@"
