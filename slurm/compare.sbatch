#!/bin/bash
# sbatch -N2 -n16 slurm/compare.sbatch FILE [options of mapreduce_facade.compare]
#
# The launcher is set as in run.sbatch.
#SBATCH --job-name=hillfold-compare
set -euf

exec ${HILLFOLD_LAUNCHER:-srun --wait=20 --mpi=${HILLFOLD_PMI:-pmi2}} "${HILLFOLD_PYTHON:-python}" -m mapreduce_facade.compare "$@"
