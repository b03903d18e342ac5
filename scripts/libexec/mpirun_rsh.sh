# shellcheck shell=sh
# Passes Sluice's variables through MVAPICH's mpirun_rsh, whose command line is like no other.

# mpirun_rsh forwards only the NAME=VALUE words before the program, where the first of a name wins.
# Its -export would add the whole environment, which may change the job; but those words pass
# unquoted through shells or srun, so a value that needs quotes can go no other way.
plan_rsh_launch() {
  command=$1 section='' export_all=''
  shift
  place=1
  while [ $# -gt 0 ] && [ "$program_places" != " $place " ]; do
    item=$1 && shift && amend_item && keep "$item"
    place=$((place + 1))
  done
  for name in $(forwarded_names); do
    value_in_job "$name" || continue
    case $amended in
      *[!A-Za-z0-9_/.:=+%@-]*) export_all=-export ;;
      *) keep "$name=$amended" ;;
    esac
  done
  keep "$@"
  warn_if_static "${1-}"
  quote exec "$command" ${export_all:+"$export_all"}
  printf '%s\n' "$quoted$section"
}
