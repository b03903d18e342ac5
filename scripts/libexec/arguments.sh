# shellcheck shell=sh
# Reads a launcher's command line. Its own options go through its keep_LAUNCHER_option in
# forward.sh; the programs and their arguments are copied.

keep() {
  quote "$@"
  section=$section$quoted
}

# Amends the NAME=VALUE or NAME in $item, which the user's own option gives to the ranks.
amend_item() {
  name=${item%%=*}
  [ "$name" != "$item" ] || return 0
  amend "$name" "${item#*=}"
  [ "$item" != "$name=$amended" ] || return 0
  item=$name=$amended
  # With ALL, srun prefers its own environment, where the variable is set only for Sluice's sake.
  inherited "$name"
  if [ "$launcher" = slurm ] && [ -z "$value" ]; then
    emit export "$item"
  fi
}

# extend_list LIST SEPARATOR: sets $list to a list of such items that covers Sluice's variables.
extend_list() {
  list='' remainder=${1:+$1$2}
  while [ -n "$remainder" ]; do
    item=${remainder%%"$2"*} remainder=${remainder#*"$2"}
    amend_item
    list=$list$2$item
  done
  for name in $names; do
    case $list$2 in
      *"$2$name$2"* | *"$2$name="*) ;;
      *) list=$list$2$name ;;
    esac
  done
  list=${list#"$2"}
}

# Each of the next three keeps the option at the head of its arguments, and sets $taken to its
# number of words.

# keep_with FUNCTION OPTION...: the function changes $item, the option's value.
keep_with() {
  case $2:${3+second} in
    -*=*) item=${2#*=} && "$1" && keep "${2%%=*}=$item" ;;
    *:second) taken=2 item=$3 && "$1" && keep "$2" "$item" ;;
    *) keep "$2" ;;
  esac
}

# An option that takes NAME=VALUE or NAME.
keep_item() {
  item=''
  case $1 in
    -[!-][[:upper:]_]*) item=${1#-?} && amend_item && keep "${1%"${1#-?}"}$item" ;;
    *) keep_with amend_item "$@" ;;
  esac
  given="$given ${item%%=*}"
}

# An option that takes NAME=VALUE or NAME VALUE.
keep_item_or_pair() {
  case $1${2-}:${3+third} in
    *=* | *:) keep_item "$@" ;;
    *) taken=3 && amend "$2" "$3" && keep "$1" "$2" "$amended" ;;
  esac
}

# Open MPI before 5 applies -x to one program of `a : b`; in 5 the first -x of a name wins. So each
# section gets those that it does not set itself.
end_section() {
  exports=''
  for name in $names; do
    case "$given " in
      *" $name "*) ;;
      *) exports="$exports -x $name" ;;
    esac
  done
  plain=$plain$section
  with_exports=$with_exports$exports$section
  section='' given='' in_options=true
}

note_hosts() {
  [ -z "$first_hosts" ] || return 0
  case $1 in
    -H | -host | --host | -hosts) first_hosts=$2 ;;
    -f | -hostfile | --hostfile | -machinefile | --machinefile) first_hosts=$(awk '/^ *[^# ]/ { print $1; exit }' "$2" 2>&1) ;;
  esac
}

# Sets $plain and $with_exports to the quoted arguments, $options to the launcher's options,
# $first_hosts to its first list of hosts, and $program to the first program.
read_arguments() {
  plain='' with_exports='' section='' given='' in_options=true
  options='' first_hosts='' program='' list_given=false place=$first_place
  while [ $# -gt 0 ]; do
    taken=1
    case $program_places in
      *" $place "*) program=${program:-$1} in_options=false ;;
    esac
    if [ "$1" = : ]; then
      keep :
      end_section
    elif ! $in_options; then
      keep "$1"
    elif [ "${1#-}" != "$1" ]; then
      options="$options $1"
      note_hosts "$1" "${2-}"
      "keep_${launcher}_option" "$@"
    else
      options="$options $1"
      keep "$1"
    fi
    shift "$taken"
    place=$((place + taken))
  done
  end_section
}
