#!/bin/sh
# Both hooks for Slurm. The job is requeued even if its node could not be drained.
event=$(cat)
printf '%s\n' "$event" | "$(dirname "$0")/slurm_drain.py"
printf '%s\n' "$event" | "$(dirname "$0")/slurm_requeue.py"
