#!/bin/bash
# sbatch --nodes 2 train.sbatch train.py ARGUMENT..., with FAULTLINE_WATCH and FAULTLINE_TOKEN in the environment.
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --ntasks-per-node=1
set -euo pipefail

first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
master=$(scontrol show node "$first" | grep -oP 'NodeAddr=\K\S+'):$((20000 + SLURM_JOB_ID % 10000))

exec faultline attach --address "$FAULTLINE_WATCH" --end-on-hang -- \
  srun --kill-on-bad-exit torchrun --nnodes "$SLURM_NNODES" --nproc-per-node "${SLURM_GPUS_ON_NODE:-1}" \
  --rdzv-backend c10d --rdzv-endpoint "$master" --rdzv-id "$SLURM_JOB_ID" "$@"
