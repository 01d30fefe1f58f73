# A capacity question: how often should this job save, and is replacing a node better than restarting?
# Answer it with: faultline study FILE --out out/study
version: 1

cluster: {nodes: 128, gpus_per_node: 8, gpu: h100}

workload:
  model: llama3-70b
  parallelism: {tp: 8, pp: 4}
  global_batch: 256
  checkpoint: {every: 30min, takes: 30s, in_memory: true}   # so that `replace` needs no restart

telemetry: {profile: torch}    # detection is credited with what a real job's probe sees

study:
  horizon: 30d
  failures: {per_1000_node_days: 3.8, repair: 20h}
  recovery: {policy: restart, restart_time: 10min, spares: 2}
  price_per_gpu_hour: 2
  sweep:                       # any keys of this file; all combinations
    study.recovery.policy: [restart, replace]
    workload.checkpoint.every: [15min, 30min, 1h, 2h, 4h]
