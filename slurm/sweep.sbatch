#!/bin/bash
# sbatch -N2 -n16 slurm/sweep.sbatch FOLDER FILE [options of bsp.run]
#
# Runs on 1, 2, 4, ... ranks up to the allocation, or on those listed in HILLFOLD_RANKS, and writes
# FOLDER/ranks-N.json for `python -m bsp.sweep FOLDER`. The launcher is set as in run.sbatch.
#SBATCH --job-name=hillfold-sweep
set -euf

folder=${1:?give a folder for the reports, then the arguments of bsp.run}
shift
mkdir -p "$folder"

# Without -n, srun starts one task on each node, and so do the other scripts.
tasks=${SLURM_NTASKS:-$((SLURM_JOB_NUM_NODES * ${SLURM_NTASKS_PER_NODE:-1}))}
doublings() {
  for ((ranks = 1; ranks < tasks; ranks *= 2)); do echo $ranks; done
  echo "$tasks"
}

for ranks in ${HILLFOLD_RANKS:-$(doublings)}; do
  nodes=$((ranks < SLURM_JOB_NUM_NODES ? ranks : SLURM_JOB_NUM_NODES))
  ${HILLFOLD_LAUNCHER:-srun --wait=20 --mpi=${HILLFOLD_PMI:-pmi2} -N $nodes} -n "$ranks" \
    "${HILLFOLD_PYTHON:-python}" -m bsp.run --report "$folder/ranks-$ranks.json" "$@"
done
