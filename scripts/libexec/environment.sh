# shellcheck shell=sh
# Adds Sluice to the variables that load it, and keeps what they held.

# Whether a preloaded library defines PMPI_ calls, as a layer below Sluice does. A profiler only
# calls them.
defines_pmpi() {
  case $1 in
    */*) file=$1 ;;
    *) file=$(LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=$1 /bin/sh 2>/dev/null </dev/null |
      awk -v name="$1" '$1 == name { print $3 }') ;;
  esac
  nm -D --defined-only -- "$file" 2>/dev/null | grep -q ' PMPI_'
}

# Prints the preload list with Sluice after the profilers and sanitizers, which must see the
# program's own calls, and before the first library that must see the chunks.
place_in_preload() (
  set -f
  IFS=': '
  case :$1: in
    *[:/\ ]libsluice.so[:\ ]*) printf '%s' "$1" && return ;;
  esac
  list='' pending=$preload_entry
  for entry in $1; do
    [ -n "$entry" ] || continue
    if [ -n "$pending" ] && defines_pmpi "$entry"; then
      list=$list:$pending pending=''
    fi
    list=$list:$entry
  done
  list=$list${pending:+:$pending}
  printf '%s' "${list#:}"
)

# amend NAME VALUE: sets $amended to what the variable must hold in the job.
amend() {
  amended=$2
  case " $amended_names " in
    *" $1 "*) ;;
    *) return ;;
  esac
  case $1=:$2: in
    LD_PRELOAD=* | OMPI_LD_PRELOAD_PREPEND=*) amended=$(place_in_preload "$2") ;;
    PYTHONPATH=:"$python_hook":*) ;;
    PYTHONPATH=*) amended=$python_hook${2:+:$2} ;;
    LD_LIBRARY_PATH=*:"${library%/*}":*) ;;
    LD_LIBRARY_PATH=*) amended=${2:+$2:}${library%/*} ;;
    ASAN_OPTIONS=*verify_asan_link_order*) ;;
    ASAN_OPTIONS=*) amended=${2:+$2:}verify_asan_link_order=0 ;;
  esac
}

prepare_environment() {
  if [ ! -r "$library" ]; then
    echo "sluice: $library is missing; build Sluice, or move its bin and lib folders together" >&2
    exit 1
  fi
  amended_names=LD_PRELOAD
  preload_entry=$library
  case $library in
    *[:\;\$]*)
      echo "sluice: the loader cannot preload $library, because of the ':', ';' or '\$' in" \
        "its path; move Sluice to a folder without one" >&2
      exit 1
      ;;
    *' '*)
      # A space separates the entries of LD_PRELOAD, but not those of the search path.
      preload_entry=libsluice.so
      amended_names="$amended_names LD_LIBRARY_PATH"
      ;;
  esac
  # Spectrum MPI builds the ranks' LD_PRELOAD itself, and starts it with this.
  [ "$launcher" != jsrun ] || amended_names="$amended_names OMPI_LD_PRELOAD_PREPEND"
  ! $hooks_python || amended_names="$amended_names PYTHONPATH"
  # A program built with ASan refuses to start behind a preload, lest it replace malloc. Sluice
  # does not, but cannot vouch for other libraries.
  [ -n "$inherited_preload" ] || amended_names="$amended_names ASAN_OPTIONS"

  # A launcher may keep the variable itself from other hosts.
  [ ! -f "${XDG_CONFIG_HOME:-/dev/null}/sluice.conf" ] || assign _SLUICE_CONFIG_HOME "$XDG_CONFIG_HOME"

  for name in $amended_names; do
    inherited "$name"
    amend "$name" "$value"
    emit export "$name=$amended"
  done
}

# Sets $value to what the variable held when `sluice` started, or was given by an option.
inherited() {
  case $1 in
    LD_PRELOAD) value=$inherited_preload ;;
    *) eval "value=\${$1-}" ;;
  esac
}

# Prints the names of the variables that every rank needs.
forwarded_names() {
  echo "$amended_names"
  awk 'BEGIN { for (name in ENVIRON) if (name ~ /^_?SLUICE_[A-Za-z0-9_]*$/) print name }' | sort
}
