# Llama 3 405B as published (arXiv 2407.21783): 16,384 H100s for 54 days, with 419 unexpected interruptions.
# The checkpoint and restart times are not published, and are assumed.
version: 1
name: llama3

cluster: {nodes: 2048, gpus_per_node: 8, gpu: h100}

workload:
  model: llama3-405b
  framework: megatron
  parallelism: {tp: 8, pp: 16, dp: 128}
  global_batch: 2048
  recompute: selective
  checkpoint: {every: 20min, takes: 30s}

study:
  horizon: 54d
  trials: 200
  failures: {per_1000_node_days: 3.79, mix: llama3, repair: 20h}
  recovery: {policy: restart, detection_time: 5min}
  sweep:
    workload.checkpoint.takes: [5s, 30s]
    workload.checkpoint.every: [5min, 10min, 15min, 20min, 30min]
    study.recovery.restart_time: [5min, 10min]
