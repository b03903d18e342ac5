# shellcheck shell=sh
# Tells what kind of program a file is.

is_binary() {
  [ -f "$1" ] && [ "$(head -c 4 -- "$1" 2>/dev/null | tr -cd ELF)" = ELF ]
}

is_static() {
  is_binary "$1" &&
    LC_ALL=C ldd -- "$1" 2>&1 | grep -Eq 'not a dynamic executable|statically linked'
}
