# After arXiv 2504.06095: 32,768 B200s in domains of 32, of which 0.1%, 0.2% or 0.4% have failed at any time. Only
# GPUs fail, each for three days, and changes take no time, so that goodput is the throughput of the degraded job.
version: 1
name: nonuniform-tp

cluster: {nodes: 4096, gpus_per_node: 8, gpu: b200, nvlink_domain: 32, power_headroom: 30%}

workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 32}
  global_batch: 32768
  zero: 0    # every replica has the whole state, so that the others can go on without one

study:
  horizon: 60d
  trials: 10
  failures: {mix: {gpu_hang: 100%}, repair: 3d}
  recovery: {detection_time: 0s, reconfigure_time: 0s, spares: 0}
  rehearsal_ranks: 1024
  sweep:
    study.failures.per_1000_node_days: [2.667, 5.333, 10.667]
    study.recovery.policy: [drop_replica, ntp, ntp_power_boost]
