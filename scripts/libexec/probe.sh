# shellcheck shell=sh
# `sluice probe`: finds the sizes at which the user's MPI fails, and the settings that avoid them.
#
# Each operation climbs through the sizes in a job of its own, so a crash costs only that job.

all_operations=send,bcast,allreduce,alltoall,put,get,accumulate
smallest=256

print_help() {
  cat <<END
Usage: sluice probe [OPTION]... LAUNCHER [ARGUMENT]...
Find the sizes at which this MPI crashes, hangs or corrupts data without Sluice,
and print the settings that avoid them. Give the launcher two ranks or more, on
different hosts to try the network, and no program.

  --program=PROGRAM   try the MPI that PROGRAM loads (default: the launcher's)
  --max-size=SIZE     the largest message (default: 4GiB, or what memory allows)
  --timeout=DURATION  how long overdue a call is when it hangs (default: 20s)
  --operations=LIST   some of $all_operations
  --save[=FILE]       write the settings to your sluice.conf, or to FILE
  --help              print this help

Example: sluice probe mpirun -n 2 --host a,b
END
}

fail() {
  printf 'sluice: %s\n' "$*" >&2
  exit 1
}

# Prints a power of two with its unit.
in_units() (
  number=$1
  for unit in B KiB MiB GiB; do
    [ "$number" -ge 1024 ] || break
    number=$((number / 1024))
  done
  echo "$number$unit"
)

choose_mpi() {
  if [ -n "$program" ]; then
    mpi=$(libraries_of "$(executable_of "$program")" | mpi_libraries_among | head -n 1)
    [ -n "$mpi" ] || fail "$program loads no MPI library. Run: sluice doctor $program"
    return
  fi
  for command in "$1" mpirun mpiexec; do
    command -v -- "$command" >/dev/null || continue
    identify_launcher "$command"
    mpi=$(library_of_launcher) && return
  done
  fail "cannot tell which MPI goes with $1. Name one of its programs: sluice probe --program ./app"
}

# Copies the ranks' lines as they come, and on a terminal shows the size that was passed last.
follow() {
  while IFS= read -r line; do
    printf '%s\n' "$line"
    case $line in
      *'probe: passed '*) [ ! -t 2 ] || printf '\r%s%s\033[K' "$label" "$(in_units "${line##* }")" >&2 ;;
    esac
  done
  [ ! -t 2 ] || printf '\r\033[K' >&2
}

# climb LAST COMMAND...: takes $operation on $memory from the smallest size to the last. Sets
# $passed to the largest that worked, or 0, and $outcome to how it ended.
climb() {
  label=$(printf '%-6s %-10s ' "$memory" "$operation")
  last=$1
  shift
  output=$(LD_PRELOAD=$bare_preload "$@" "$mpi_probe" climb "$mpi" "$operation" "$memory" \
    "$smallest" "$last" "$patience" </dev/null 2>&1 | follow)
  told=$(printf '%s\n' "$output" | sed -n 's/.*probe: //p')
  passed=$(printf '%s\n' "$told" | awk '$1 == "passed" { size = $2 } END { print size ? size : 0 }')
  case $told in
    *no-gpu*) outcome=no-gpu ;;
    *alone*) fail "each job has one rank. Ask for two (-n 2), with the launcher of $mpi" ;;
    *done*) outcome=passes ;;
    *out-of-memory*) outcome=out-of-memory ;;
    *started*) outcome=$(printf '%s\n' "$told" | awk '$1 == "failed" { print $2; exit }') ;;
    *) printf '%s\n' "$output" >&2 && fail "the probe did not start; the launcher's output is above." ;;
  esac
  outcome=${outcome:-crashes}
}

describe_climb() {
  case $outcome:$passed in
    out-of-memory:0) echo 'not tried: too little free memory' ;;
    out-of-memory:*) echo "passes up to $(in_units "$passed"), as far as free memory allows" ;;
    passes:*) echo "passes up to $(in_units "$passed")" ;;
    *:0) echo "$outcome at $(in_units "$smallest") already" ;;
    *) echo "$outcome at $(in_units $((passed * 2))), passes up to $(in_units "$passed")" ;;
  esac | sed 's/^errs/returns an error/; s/^corrupts/corrupts data/'
}

# Climbs with every operation. Adds MEMORY:OPERATION:SIZE to $failures for each that Sluice may
# cure, and sets $limit to the largest size that all of those passed.
survey() {
  limit=''
  for operation in $operations; do
    climb "$largest" "$@"
    if [ "$outcome" = no-gpu ]; then
      echo "device: not tried, since some rank has no CUDA driver or no GPU"
      return
    fi
    echo "$label$(describe_climb)"
    case $outcome:$passed:$memory in
      passes:* | out-of-memory:*) ;;
      *:0:host) broken="$broken $operation " ;;
      *:0:device)
        case $broken in
          *" $operation "*) ;;
          *) failures="$failures device:$operation:$smallest" ;;
        esac
        ;;
      *)
        failures="$failures $memory:$operation:$((passed * 2))"
        [ "${limit:-$passed}" -lt "$passed" ] || limit=$passed
        ;;
    esac
  done
}

# Runs each failure again under Sluice, with $settings. Returns whether all passed.
confirm() {
  echo
  echo "Under Sluice${settings:+ with$settings}:"
  cured=true
  for failure in $failures; do
    IFS=: read -r memory operation size <<END
$failure
END
    # shellcheck disable=SC2086 # a list of words
    climb "$size" "$@" env SLUICE_CONFIG=off $settings "$self"
    echo "$label$(describe_climb)"
    case $outcome in
      passes | out-of-memory) ;;
      *) cured=false ;;
    esac
  done
  $cured
}

find_settings() {
  failures='' broken='' settings='' host_limit=$((1 << 30))
  memory=host
  survey "$@"
  if [ "${limit:-$host_limit}" -lt "$host_limit" ]; then
    host_limit=$limit settings=" SLUICE_LIMIT=$(in_units "$limit")"
  fi
  memory=device
  survey "$@"
  if [ "${limit:-$host_limit}" -lt "$host_limit" ]; then
    settings="$settings SLUICE_GPU_LIMIT=$(in_units "$limit")"
  fi
  [ -n "$failures" ] || return 0
  confirm "$@" && return
  # An MPI that fails on device memory may still claim to support it.
  case $failures in
    *device*) settings="$settings SLUICE_GPU=stage" && confirm "$@" ;;
    *) return 1 ;;
  esac
}

read_options() {
  program='' max_size=4GiB timeout=20s operations=$all_operations saves=false save_to=''
  options_end=0
  while [ $# -gt 0 ] && [ "${1#-}" != "$1" ]; do
    case ${1%%=*} in
      -h | --help) print_help && exit ;;
      --program) read_value "$@" && program=$value ;;
      --max-size) read_value "$@" && max_size=$value ;;
      --timeout) read_value "$@" && timeout=$value ;;
      --operations) read_value "$@" && operations=$value ;;
      --save) saves=true taken=1 save_to=${1#--save} save_to=${save_to#=} ;;
      *) usage_error "unrecognized option '$1'" ;;
    esac
    shift "$taken"
    options_end=$((options_end + taken))
  done
  [ $# -gt 0 ] || usage_error "no launcher to run, as in: sluice probe mpirun -n 2"

  largest=$("$mpi_probe" size "$max_size") patience=$("$mpi_probe" duration "$timeout")
  # The count of 8-byte words must fit an int.
  if [ "$largest" -lt "$smallest" ] || [ "$largest" -gt $((8 << 30)) ]; then
    usage_error "--max-size=$max_size is not a size from 256 to 8GiB"
  fi
  [ "$patience" -gt 0 ] || usage_error "--timeout=$timeout is not a time such as 20s"
  operations=$(printf '%s' "${operations:-,}" | tr , ' ')
  for operation in $operations; do
    case ,$all_operations, in
      *,"$operation",*) ;;
      *) usage_error "'$operation' is not one of $all_operations" ;;
    esac
  done
}

run_command() {
  read_options "$@"
  shift "$options_end"
  choose_mpi "$1"
  # A site may preload Sluice for every job, and it would hide the failures.
  bare_preload=$(printf '%s' "$inherited_preload" | tr ': ' '\n' | grep -v 'libsluice\.so$' |
    paste -sd :)
  echo "Without Sluice, on $mpi:"
  find_settings "$@" || fail "no setting cures all of these failures."
  echo
  [ -z "$broken" ] || echo "What fails at $(in_units "$smallest") is no matter of size: check the MPI's set-up."
  if [ -n "$settings" ]; then
    echo "Use: export$settings"
    # shellcheck disable=SC2086 # a list of words
    ! $saves || "$libexec/sluice-tool" save "$save_to" $settings || exit
  elif [ -n "$failures" ]; then
    echo "Use Sluice with its default settings."
  else
    echo "No size that was tried needs a setting."
  fi
  [ -z "$broken" ]
}
