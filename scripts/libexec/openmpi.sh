# shellcheck shell=sh
# Tells how Open MPI is configured.

# Prints the folder of the launcher's site-wide Open MPI configuration.
openmpi_configuration() {
  case $launcher_path in
    /usr/bin/*) echo /etc/openmpi ;;
    *) printf '%s\n' "${launcher_path%/*/*}/etc" ;;
  esac
}

# Prints an Open MPI parameter from the environment, or else from the first file that sets it.
# ompi_info knows too, but takes longer than a small job.
openmpi_parameter() (
  printenv "OMPI_MCA_$1" && return
  files=${HOME-}/.openmpi/mca-params.conf,$(openmpi_configuration)/openmpi-mca-params.conf
  IFS=,
  for file in ${OMPI_MCA_mca_base_param_files:-$files}; do
    sed -n "s/^[[:blank:]]*$1[[:blank:]]*=[[:blank:]]*\\(.*[^[:blank:]]\\).*/\\1/p" "$file" \
      2>/dev/null | tail -n 1 | grep . && return
  done
)
