#!/bin/sh
# Slurm runs this before each task of `sluice srun`. It shows watch.sh that the job can reach the
# witness, with or without the preload. It must not fail, or the task would.
if [ "${SLURM_PROCID-}" = 0 ] && [ -f "${_SLUICE_UNATTACHED-}" ]; then
  echo reached 2>/dev/null >>"$_SLUICE_UNATTACHED"
fi
exit 0
