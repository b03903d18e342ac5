# shellcheck shell=sh
# Passes Sluice's variables through MVAPICH's mpirun_rsh, whose command line is like no other.

# Sets $taken to the number of words before mpirun_rsh's NAME=VALUE ones: its options, which may be
# abbreviated, and then a host for each rank, unless something else names the hosts.
count_rsh_words() {
  taken=$# hosts=0 hosts_follow=true
  while [ $# -gt 0 ] && [ "${1#-}" != "$1" ]; do
    option=${1#-} value=${1#*=}
    option=${option#-}
    shift
    case $option in
      *=*) ;;
      n | np | c* | dpms* | ho* | la* | p* | sg | sp*) value=${1-} && shift $(($# > 0)) ;;
    esac
    case $option in
      n*) hosts=$value ;;
      ho* | p*) hosts_follow=false ;;
    esac
  done
  taken=$((taken - $#))
  if $hosts_follow && [ $# -gt "$hosts" ] 2>/dev/null && [ "${1#*=}" = "$1" ]; then
    taken=$((taken + hosts))
  fi
}

# mpirun_rsh forwards only the NAME=VALUE words before the program, where the first of a name wins.
# Its -export would add the whole environment, which may change the job; but those words pass
# unquoted through shells or srun, so a value that needs quotes can go no other way.
plan_rsh_launch() {
  command=$1 section='' export_all=''
  shift
  count_rsh_words "$@"
  while [ "$taken" -gt 0 ]; do
    keep "$1" && shift && taken=$((taken - 1))
  done
  while [ $# -gt 0 ] && [ "${1#*=}" != "$1" ]; do
    item=$1 && shift && amend_item && keep "$item"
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
  quote exec "$command" $export_all
  printf '%s\n' "$quoted$section"
}
