# shellcheck shell=sh
# Makes a launcher pass Sluice's variables on to every rank, on every host.
#
# The launcher's own options are read, and amended where they would drop or replace one of those
# variables. The programs and their arguments are copied.

keep() {
  quote "$@"
  section=$section$quoted
}

# Keeps NAME=VALUE or NAME, which the user's own option gives to the ranks.
keep_assignment() {
  case $1 in
    *=*) amend "${1%%=*}" "${1#*=}" && keep "${1%%=*}=$amended" ;;
    *) keep "$1" ;;
  esac
  given="$given ${1%%=*}"
}

# extend_list LIST SEPARATOR: prints a list of NAME and NAME=VALUE that covers Sluice's variables.
extend_list() (
  set -f
  list='' IFS=$2
  for item in $1; do
    case $item in
      *=*) amend "${item%%=*}" "${item#*=}" && item=${item%%=*}=$amended ;;
    esac
    list=$list$2$item
  done
  unset IFS
  for name in $names; do
    case $list$2 in
      *"$2$name$2"* | *"$2$name="*) ;;
      *) list=$list$2$name ;;
    esac
  done
  printf '%s' "${list#"$2"}"
)

# Prints the value for srun's --export. Without ALL, a list means those variables alone.
extend_export() {
  case $1 in
    [Aa][Ll][Ll]) printf '%s' "$1" ;;
    [Nn][Oo][Nn][Ee] | [Nn][Ii][Ll]) extend_list '' , ;;
    *) extend_list "$1" , ;;
  esac
}

# Keeps the launcher option at the head of the arguments, and sets $taken to its number of words.
keep_option() {
  taken=2
  case $launcher:$#:$1:${2-} in
    slurm:*:--export=*) taken=1 && keep "--export=$(extend_export "${1#*=}")" ;;
    *:1:*) taken=1 && keep "$1" ;;
    slurm:*:--export:*) keep "$1" "$(extend_export "$2")" ;;
    openmpi:*:-x:* | hydra:*:-env:*=* | hydra:*:-genv:*=*) keep "$1" && keep_assignment "$2" ;;
    *:2:*) taken=1 && keep "$1" ;;
    hydra:*:-env:* | hydra:*:-genv:*) taken=3 && amend "$2" "$3" && keep "$1" "$2" "$amended" ;;
    openmpi:*:-*mca:mca_base_env_list)
      taken=3 env_list_given=true
      keep "$1" "$2" "$(extend_list "$3" "$env_list_separator")"
      ;;
    *) taken=1 && keep "$1" ;;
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
  section='' given='' in_options=true values=0
}

# Sets $plain and $with_exports to the quoted arguments, $options to the names of the launcher's
# options, and $program to the first program, if there is one.
read_arguments() {
  plain='' with_exports='' section='' given='' in_options=true values=0
  options='' program='' env_list_given=false
  while [ $# -gt 0 ]; do
    taken=1
    if [ "$1" = : ]; then
      keep :
      end_section
    elif ! $in_options; then
      keep "$1"
    elif [ "${1#-}" != "$1" ]; then
      options="$options ${1%%=*}"
      option_arity "$1"
      keep_option "$@"
      [ "$taken" -eq 1 ] || values=0
    elif [ "$values" -gt 0 ] && { $surely || ! is_program "$1"; }; then
      values=$((values - 1))
      keep "$1"
    else
      in_options=false program=${program:-$1}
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
    assign OMPI_MCA_mca_base_env_list "$(extend_list "$env_list" "$env_list_separator")"
    return
  fi
  arguments=$with_exports
  case "$options " in
    # There -x does not reach into an application file; the list behind --tune's -x lines does.
    *'-app '*) assign OMPI_MCA_mca_base_env_list_internal "$(extend_list '' ';')" ;;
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
  for name in SLURM_EXPORT_ENV SRUN_EXPORT_ENV; do
    inherited "$name"
    [ -z "$value" ] || assign "$name" "$(extend_export "$value")"
  done
}

forward_with_other() {
  arguments=$plain
}

plan_launch() {
  command=$1
  shift
  create_witness
  names=$(forwarded_names)
  if [ "$launcher" = openmpi ]; then
    env_list_separator=$(openmpi_parameter mca_base_env_list_delimiter) || env_list_separator=';'
  fi
  read_arguments "$@"
  "forward_with_$launcher"
  watch launch_is_local "$program" "$options"
  quote exec "$command"
  printf '%s\n' "$quoted$arguments"
}
