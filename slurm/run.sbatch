#!/bin/bash
# sbatch -N2 -n16 slurm/run.sbatch FILE [options of bsp.run]
#
# HILLFOLD_PMI names srun's PMI (default pmi2), and HILLFOLD_LAUNCHER replaces srun altogether.
# --wait ends the step soon after one rank dies, or the others would wait for it until the time limit.
# -K would also kill ranks that are about to exit after an error, and so hide the run's status.
#SBATCH --job-name=hillfold
set -euf

exec ${HILLFOLD_LAUNCHER:-srun --wait=20 --mpi=${HILLFOLD_PMI:-pmi2}} "${HILLFOLD_PYTHON:-python}" -m bsp.run "$@"
