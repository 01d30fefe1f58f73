# When is a slow GPU worth a restart of 15 minutes? Kept, it slows the job until its repair, three days later.
version: 1
name: evict-a-straggler

cluster: {nodes: 256, gpu: h100}

workload:
  model: llama3-70b
  framework: megatron
  global_batch: 512
  parallelism: {tp: 8, pp: 4}
  checkpoint: {every: 30min, takes: 30s}

study:
  horizon: 90d
  trials: 50
  rehearsal_ranks: 256
  failures: {per_1000_node_days: 1, repair: 3d, mix: {throttle: 100%}}
  recovery: {policy: restart, restart_time: 15min, detection_time: 2min}
  sweep:
    study.failures.slow_factor: [1.02, 1.05, 1.2, 1.5]
    study.recovery.keep_below: [0%, 1%, 5%, 100%]
