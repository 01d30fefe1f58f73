#!/usr/bin/env bash
# torchft's lighthouse, and three replicas that each have a torchrun of their own.
#
#     faultline drill -- ./torchft_job.sh
set -uo pipefail
port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
export TORCHFT_LIGHTHOUSE=http://127.0.0.1:$port
torchft_lighthouse --bind "127.0.0.1:$port" --min_replicas 2 --join_timeout_ms 5000 &
lighthouse=$!

replicas=()
for replica in 0 1 2; do
  REPLICA_GROUP_ID=$replica torchrun --standalone --local-addr 127.0.0.1 --max-restarts 3 "$(dirname "$0")/torchft_job.py" &
  replicas+=($!)
done
status=0
for each in "${replicas[@]}"; do wait "$each" || status=$?; done
kill "$lighthouse"
exit "$status"
