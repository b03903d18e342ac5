# shellcheck shell=sh
# What `sluice` and its commands share in reading their options.

usage_error() {
  printf "sluice: %s\nTry 'sluice %s--help' for more information.\n" "$*" "${tool:+$tool }" >&2
  exit 2
}

# Reads `--name=VALUE` or `--name VALUE` into $value, and sets $taken to its number of words.
read_value() {
  case $1 in
    *=*) value=${1#*=} taken=1 ;;
    *)
      [ $# -gt 1 ] || usage_error "option '$1' needs a value"
      value=$2 taken=2
      ;;
  esac
}
