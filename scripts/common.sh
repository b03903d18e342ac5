# shellcheck shell=bash
# What the scripts here share: installing what is missing, and building.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

fail() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# Prints the comment that opens the running script.
usage() {
  sed -n '2,/^[^#]/s/^# \?//p' "$0"
}

# packages_of GROUP...: prints the packages of those groups of packages.txt.
packages_of() {
  awk -v groups=" $* " 'NF && index(groups, " " $1 " ") { print $2 }' "$root/scripts/packages.txt"
}

# install_packages GROUP...: installs the missing packages of those groups of packages.txt.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "${0##*/}: this is not Debian; assuming that what scripts/packages.txt lists is here" >&2
    return
  fi
  local package missing=() as_root=()
  for package in $(packages_of "$@"); do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>&1) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "ask an administrator to run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  "${apt[@]}" update
  "${apt[@]}" install --no-install-recommends "${missing[@]}" >/dev/null
}

# conda_prefix SPEC...: prints a prefix that holds those conda-forge packages, made on first use.
conda_prefix() {
  local name="$*"
  local prefix=$root/build-conda/${name//[^[:alnum:].]/-}
  if [[ ! -e $prefix/.complete ]]; then
    local PATH=$PATH:${HOME-}/.local/bin # Where its installer puts it.
    command -v micromamba >/dev/null ||
      fail "'$*' comes from conda-forge, which needs micromamba. To install that, run:" \
        "curl -L https://micro.mamba.pm/install.sh | bash"
    echo "Installing $* from conda-forge" >&2
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@" >&2 ||
      fail "could not install '$*' from conda-forge"
    touch "$prefix/.complete"
  fi
  echo "$prefix"
}

# configure FOLDER MESON_OPTION...: sets the folder up with those options.
configure() {
  local folder=$1
  shift
  if [[ -e $folder/build.ninja ]]; then
    meson configure "$folder" "$@"
  else
    meson setup "$folder" "$root" "$@"
  fi
}

# compile FOLDER [TARGET]...: brings those Ninja targets up to date, or the default ones.
compile() {
  # Ninja's default of two jobs more than there are cores only costs memory here.
  ninja -C "$1" -j "$(nproc)" "${@:2}"
}

# build FOLDER MESON_OPTION...: configures the folder and compiles it.
build() {
  configure "$@"
  compile "$1"
}
