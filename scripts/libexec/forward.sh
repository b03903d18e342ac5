# shellcheck shell=sh
# Makes a launcher pass Sluice's variables on to every rank, on every host.
#
# The launcher's own options are read, and amended where they would drop or replace one of those
# variables. The programs and their arguments are copied.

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

# Sets $list to the value for srun's --export. Without ALL, a list means those variables alone.
extend_export() {
  case $1 in
    [Aa][Ll][Ll]) list=$1 ;;
    [Nn][Oo][Nn][Ee] | [Nn][Ii][Ll]) extend_list '' , ;;
    *) extend_list "$1" , ;;
  esac
}

# Keeps the launcher option at the head of the arguments, and sets $taken to its number of words.
keep_option() {
  taken=1
  case $launcher:$1:${2+second}:${3+third} in
    slurm:--export=*) extend_export "${1#*=}" && keep "--export=$list" ;;
    slurm:--export:second:*) taken=2 && extend_export "$2" && keep "$1" "$list" ;;
    openmpi:-x:second:*) keep_item "$1" "$2" ;;
    openmpi:-*mca:second:third)
      taken=3 list=$3
      if [ "$2" = mca_base_env_list ]; then
        env_list_given=true
        extend_list "$3" "$env_list_separator"
      fi
      keep "$1" "$2" "$list"
      ;;
    hydra:-env:second:third | hydra:-genv:second:third)
      case $2 in
        *=*) keep_item "$1" "$2" ;;
        *) taken=3 && amend "$2" "$3" && keep "$1" "$2" "$amended" ;;
      esac
      ;;
    *) keep "$1" ;;
  esac
}

keep_item() {
  taken=2 item=$2 given="$given ${2%%=*}"
  amend_item
  keep "$1" "$item"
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
  section='' given='' in_options=true after_option=false
}

note_hosts() {
  [ -z "$first_hosts" ] || return 0
  case $1 in
    -H | -host | --host | -hosts) first_hosts=$2 ;;
    -f | *-hostfile | *-machinefile) first_hosts=$(awk '/^ *[^# ]/ { print $1; exit }' "$2" 2>&1) ;;
  esac
}

# Sets $plain and $with_exports to the quoted arguments, $options to the launcher's options,
# $first_hosts to its first list of hosts, and $program to the first program.
read_arguments() {
  plain='' with_exports='' section='' given='' in_options=true after_option=false
  options='' first_hosts='' program='' env_list_given=false
  while [ $# -gt 0 ]; do
    taken=1
    if [ "$1" = : ]; then
      keep :
      end_section
    elif ! $in_options; then
      keep "$1"
    elif [ "${1#-}" != "$1" ]; then
      options="$options $1"
      keep_option "$@"
      case $taken:$1 in
        1:*=* | [23]:*) after_option=false ;;
        *) after_option=true option=$1 ;;
      esac
    elif $after_option && { takes_a_name "$option" || ! is_program "$1"; }; then
      after_option=false options="$options $1"
      note_hosts "$option" "$1"
      keep "$1"
    else
      if [ -z "$program" ]; then
        program=$1 program_follows_option=$after_option
        ! $wraps_program || keep "$self" --
      fi
      in_options=false
      keep "$1"
    fi
    shift "$taken"
  done
  end_section
}

# Open MPI before 5 stops a job that mixes -x with mca_base_env_list, wherever that is set.
forward_with_openmpi() {
  arguments=$plain
  $env_list_given && return
  if env_list=$(openmpi_parameter mca_base_env_list); then
    extend_list "$env_list" "$env_list_separator"
    assign OMPI_MCA_mca_base_env_list "$list"
    return
  fi
  arguments=$with_exports
  case "$options " in
    # There -x does not reach into an application file; the list behind --tune's -x lines does.
    *'-app '*) extend_list '' ';' && assign OMPI_MCA_mca_base_env_list_internal "$list" ;;
  esac
}

# -genv outranks -genvnone and -genvlist, and yields to the user's own -genv and -env.
forward_with_hydra() {
  arguments=''
  for name in $names; do
    inherited "$name"
    amend "$name" "$value"
    [ -n "$amended" ] || continue
    quote -genv "$name" "$amended"
    arguments=$arguments$quoted
  done
  arguments=$arguments$plain
}

# `sbatch --export=NONE` reaches the srun inside it through this variable.
forward_with_slurm() {
  arguments=$plain
  for variable in SLURM_EXPORT_ENV SRUN_EXPORT_ENV; do
    inherited "$variable"
    [ -n "$value" ] || continue
    extend_export "$value"
    assign "$variable" "$list"
  done
}

forward_with_other() {
  arguments=$plain
}

plan_launch() {
  command=$1
  shift
  if [ "$launcher" = openmpi ]; then
    env_list_separator=$(openmpi_parameter mca_base_env_list_delimiter) || env_list_separator=';'
  fi
  # The first reading tells how to watch the job, which bears on what is forwarded.
  names='' wraps_program=false
  read_arguments "$@" >/dev/null
  watch_launch
  names=$(forwarded_names)
  read_arguments "$@"
  "forward_with_$launcher"
  quote exec "$command"
  printf '%s\n' "$quoted$arguments"
}
