# An hour of the example PyTorch script with no fault, with its evaluations and checkpoints.
version: 1
name: torch-healthy
seed: 1
duration: 5min
cluster: {nodes: 4, gpus_per_node: 1}
detectors: [faultline]
expect: []

campaign:
  runs: 12
  parts:
    - &script ../examples/pytorch/train.py
  vary:
    job:
      - {workload: {command: [python3, *script, --layout, ddp]}}
      - {workload: {command: [python3, *script, --layout, fsdp]}}
      - {workload: {command: [python3, *script, --layout, hsdp]}}
      - {workload: {command: [python3, *script, --layout, tp]}}
      - {workload: {command: [python3, *script, --layout, pipeline]}}
      - {workload: {command: [python3, *script, --layout, experts]}}
