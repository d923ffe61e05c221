#!/bin/bash
# sbatch -N2 -n16 --time=1:00:00 slurm/mapreduce.sbatch FILE --workdir DIR [options of mapreduce_facade.run]
#
# Shortly before its time limit the job requeues itself, at most HILLFOLD_RESTARTS times (default 20),
# and then resumes from the workdir. The launcher is set as in run.sbatch.
#SBATCH --job-name=hillfold-mapreduce
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -uf

# One task of an array has the array's own id, which alone would mean all of them.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
has_workdir=0
for word; do [[ $word == --workdir || $word == --workdir=* ]] && has_workdir=1; done
requeue() {
  if ((has_workdir && ${SLURM_RESTART_COUNT:-0} < ${HILLFOLD_RESTARTS:-20})); then scontrol requeue "$job"; fi
}
trap requeue USR1

# In the background, since a shell runs no trap while it waits for a foreground command.
${HILLFOLD_LAUNCHER:-srun --wait=20 --mpi=${HILLFOLD_PMI:-pmi2}} "${HILLFOLD_PYTHON:-python}" -m mapreduce_facade.run "$@" &
step=$!
while true; do
  wait $step
  status=$?
  kill -0 $step 2> /dev/null || exit $status
done
