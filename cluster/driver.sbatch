#!/usr/bin/env bash
# Runs the driver itself in the queue, for sites whose login nodes stop long processes or cannot
# reach the compute nodes. With qso-dask on the PATH, give it the arguments of `qso-dask run`:
#
#   sbatch cluster/driver.sbatch stripe82 --out runs/s82 --cluster cluster/slurm.yaml
#
# Options of sbatch, such as --partition and --account, go before the script's name. Shortly before
# its walltime the job saves its work and queues itself again, and the run resumes.
#
#SBATCH --job-name=qso-dask-driver
#SBATCH --output=qso-dask-%j.log
#SBATCH --open-mode=append
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=2
#SBATCH --mem=4G
#SBATCH --time=12:00:00
#SBATCH --requeue
#SBATCH --signal=B:USR1@120

qso-dask run "$@" &
driver=$!

ending=
trap 'ending=walltime; kill -TERM "$driver"' USR1
trap 'ending=cancelled; kill -TERM "$driver"' TERM

wait "$driver"
status=$?
if [ -n "$ending" ]; then
  # The signal ended the first wait, and the driver is still cancelling its jobs.
  wait "$driver"
  status=$?
fi
if [ "$ending" = walltime ] && [ "$status" -ne 0 ]; then
  scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
