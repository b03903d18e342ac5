# shellcheck shell=sh
# Makes a launcher pass Sluice's variables, $names, on to every rank, on every host.
#
# keep_LAUNCHER_option amends an option that would drop or replace one of them. If those
# amendments and the environment are not enough, forward_with_LAUNCHER then adds the rest.

# Sets $amended to what the variable holds in the job, and returns whether that is anything.
value_in_job() {
  inherited "$1"
  amend "$1" "$value"
  [ -n "$amended" ]
}

keep_openmpi_option() {
  case $1:${2-}:${3+third} in
    -x:*) keep_item "$@" ;;
    -*mca:mca_base_env_list:third)
      taken=3 list_given=true
      extend_list "$3" "$env_list_separator"
      keep "$1" "$2" "$list"
      ;;
    -*mca:*:third) taken=3 && keep "$1" "$2" "$3" ;;
    *) keep "$1" ;;
  esac
}

# Open MPI before 5 stops a job that mixes -x with mca_base_env_list, wherever that is set.
forward_with_openmpi() {
  $list_given && return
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

keep_hydra_option() {
  case $1 in
    -env | -genv) keep_item_or_pair "$@" ;;
    *) keep "$1" ;;
  esac
}

# -genv outranks -genvnone and -genvlist, and yields to the user's own -genv and -env.
forward_with_hydra() {
  arguments=''
  for name in $names; do
    value_in_job "$name" || continue
    quote -genv "$name" "$amended"
    arguments=$arguments$quoted
  done
  arguments=$arguments$plain
}

extend_item() {
  extend_list "$item" ,
  item=$list
}

# Without ALL, the list of srun's --export means those variables alone.
extend_export() {
  case $item in
    [Aa][Ll][Ll]) ;;
    [Nn][Oo][Nn][Ee] | [Nn][Ii][Ll]) item='' && extend_item ;;
    *) extend_item ;;
  esac
}

# extend_variable FUNCTION VARIABLE: for a variable that stands in for an option, if it is set.
extend_variable() {
  inherited "$2"
  item=$value
  [ -z "$item" ] || { "$1" && assign "$2" "$item"; }
}

keep_slurm_option() {
  case ${1%%=*} in
    --export) keep_with extend_export "$@" ;;
    *) keep "$1" ;;
  esac
}

# `sbatch --export=NONE` reaches the srun inside it through the first of these.
forward_with_slurm() {
  extend_variable extend_export SLURM_EXPORT_ENV
  extend_variable extend_export SRUN_EXPORT_ENV
}

# A list means those variables alone, and outranks --envnone.
keep_pals_option() {
  case ${1%%=*} in
    *-env | *-genv) keep_item_or_pair "$@" ;;
    *-envlist | *-genvlist) list_given=true && keep_with extend_item "$@" ;;
    *-envnone | *-genvnone)
      keep "$1"
      $list_given || [ -n "${PALS_ENVLIST-}" ] || { extend_list '' , && keep --envlist "$list"; }
      ;;
    *) keep "$1" ;;
  esac
}

forward_with_pals() {
  extend_variable extend_item PALS_ENVLIST
}

keep_aprun_option() {
  case ${1%%=*} in
    -e | -e[[:upper:]_]* | --environment-override) keep_item "$@" ;;
    *) keep "$1" ;;
  esac
}

keep_jsrun_option() {
  case ${1%%=*} in
    -E* | --env) keep_item "$@" ;;
    *) keep "$1" ;;
  esac
}

# Flux applies its rules in order. One that is a pattern brings back what an earlier one removed.
keep_flux_option() {
  case ${1%%=*} in
    --env | --env-remove | --env-file)
      keep_item "$@"
      extend_list '' '|'
      keep "--env=/^($list)\$/"
      ;;
    *) keep "$1" ;;
  esac
}

keep_other_option() {
  keep "$1"
}

plan_launch() {
  quote exec "$1"
  first_place=1
  case $launcher in
    flux) quote exec "$1" "$2" && shift && first_place=2 ;;
    openmpi)
      env_list_separator=$(openmpi_parameter mca_base_env_list_delimiter) || env_list_separator=';'
      ;;
  esac
  shift
  command=$quoted
  # The first reading tells how to watch the job, which bears on what is forwarded.
  names=''
  read_arguments "$@" >/dev/null
  watch_launch "$@"
  names=$(forwarded_names)
  read_arguments "$@"
  arguments=$plain
  case $launcher in
    openmpi | hydra | slurm | pals) "forward_with_$launcher" ;;
  esac
  printf '%s\n' "$command$arguments"
}
