# shellcheck shell=bash
# Building for another system: Debian's packages for it, unpacked in a folder, and Meson's cross file.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# choose_target ARCH: sets Debian's, GCC's and Meson's names for that processor, and $target_root.
choose_target() {
  arch=$1
  case $arch in
    x86_64) debian_arch=amd64 triplet=x86_64-linux-gnu cpu_family=x86_64 ;;
    aarch64) debian_arch=arm64 triplet=aarch64-linux-gnu cpu_family=aarch64 ;;
    ppc64le) debian_arch=ppc64el triplet=powerpc64le-linux-gnu cpu_family=ppc64 ;;
    *) fail "there is no port to '$arch'; there are x86_64, aarch64 and ppc64le" ;;
  esac
  target_root=$root/build-debian/$arch
}

# write_wrapper MPI INCLUDE_FOLDER LINK_FLAG...: Meson and the tests ask an mpicc only for -show.
write_wrapper() {
  local libraries=$target_root/usr/lib/$triplet wrapper=$target_root/mpicc.$1
  local flags="-I$target_root/$2 -L$libraries -Wl,--allow-shlib-undefined ${*:3}"
  printf '#!/bin/sh\necho "cc %s"\n' "$flags" >"$wrapper"
  chmod +x "$wrapper"
}

# Fills $target_root from the groups `headers` and `foreign` of packages.txt. It installs nothing,
# so it needs no privileges.
unpack_target() {
  local headers libraries state=$target_root/apt file
  mapfile -t headers < <(packages_of headers)
  mapfile -t libraries < <(packages_of foreign)
  local wanted="$target_root ${headers[*]} ${libraries[*]}"
  ! grep -qsFx "$wanted" "$target_root/.complete" || return 0

  command -v apt-get >/dev/null || fail "the headers for $arch come from Debian, which this is not"
  echo "Unpacking Debian's packages for $arch"
  rm -rf "$target_root"
  mkdir -p "$state"/{lists,archives}/partial
  touch "$state/status"
  local apt=(apt-get -qq -o "APT::Architecture=$debian_arch" -o "APT::Architectures=$debian_arch"
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "${libraries[@]}"
  # Without what they depend on: the C library's headers must be the compiler's own.
  (cd "$state/archives" && "${apt[@]}" download "${headers[@]}")
  for file in "$state"/archives/*.deb; do dpkg-deb --extract "$file" "$target_root"; done
  rm -rf "$state"
  find "$target_root" -lname '/*' | while read -r file; do
    ln -sfnr "$target_root$(readlink "$file")" "$file"
  done

  write_wrapper mpich "usr/include/$triplet/mpich" -lmpich
  write_wrapper openmpi "usr/lib/$triplet/openmpi/include" \
    "-L$target_root/usr/lib/$triplet/openmpi/lib" -lmpi
  echo "$wanted" >"$target_root/.complete"
}

# configure_cross FOLDER TOOL_PREFIX MESON_OPTION...: as configure, with TOOL_PREFIXg++ and its like.
configure_cross() {
  local folder=$1 tools=$2 cache=
  shift 2
  ! command -v ccache >/dev/null || cache="'ccache', "
  mkdir -p "$folder"
  [[ -e $folder/build.ninja ]] || set -- "--cross-file=$folder/cross.ini" "$@"
  [[ -e $folder/build.ninja ]] || cat >"$folder/cross.ini" <<END
[binaries]
c = [$cache'${tools}gcc']
cpp = [$cache'${tools}g++']
ar = '${tools}ar'
strip = '${tools}strip'
pkgconfig = 'pkg-config'

[built-in options]
cpp_args = ['-isystem$target_root/usr/include/$triplet', '-isystem$target_root/usr/include']

[properties]
needs_exe_wrapper = true
sys_root = '$target_root'
pkg_config_libdir = ['$target_root/usr/lib/$triplet/pkgconfig', '$target_root/usr/share/pkgconfig']

[host_machine]
system = 'linux'
cpu_family = '$cpu_family'
cpu = '$arch'
endian = 'little'
END
  configure "$folder" "-Dmpicc=$target_root/mpicc.mpich,$target_root/mpicc.openmpi" "$@"
}
