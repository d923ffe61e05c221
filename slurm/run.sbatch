#!/bin/bash
# sbatch -N2 -n16 slurm/run.sbatch FILE [options of bsp.run]
#
# HILLFOLD_PMI names srun's PMI (default pmi2), and HILLFOLD_LAUNCHER replaces srun altogether.
# -K ends the step when one rank dies; the others would wait for it until the time limit.
#SBATCH --job-name=hillfold
set -euf

exec ${HILLFOLD_LAUNCHER:-srun -K --mpi=${HILLFOLD_PMI:-pmi2}} "${HILLFOLD_PYTHON:-python}" -m bsp.run "$@"
