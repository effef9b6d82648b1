#!/usr/bin/env bash
# Sweeps a kernel as a Slurm job array, with one GPU and one database for each job, and then merges them:
#
#   job=$(sbatch --parsable --array=0-15 collect.sbatch conv2d shards --samples 4000)
#   sbatch --dependency="afterok:$job" --wrap='foretune merge shards/*.db --db conv2d.db'
#
# The array must be numbered without gaps. A job that is requeued resumes where it was. To repeat only some jobs, also
# set SHARDS to the first array's size.
#SBATCH --job-name=foretune
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --requeue
set -euo pipefail
kernel=$1 folder=$2
shift 2
mkdir -p "$folder"
exec foretune collect "$kernel" --db "$folder/$SLURM_ARRAY_TASK_ID.db" \
  --shard "$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}" "$@"
