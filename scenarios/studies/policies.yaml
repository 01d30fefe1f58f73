# The five policies on 9,216 B200s, with tensor parallelism as wide as the NVLink domain. The wider it is, the more a
# dropped replica costs, and the less a single GPU does.
version: 1
name: policies

cluster: {nodes: 1152, gpus_per_node: 8, gpu: b200}

workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8, pp: 2}
  global_batch: 18432
  zero: 0    # every replica has the whole state, so that the others can go on without one
  checkpoint: {every: 25min, takes: 30s}

study:
  horizon: 54d
  trials: 100
  failures: {per_1000_node_days: 3.8, repair: 3d}
  recovery: {restart_time: 10min, reconfigure_time: 10s, spares: 24}
  rehearsal_ranks: 576
  rehearsals: 1
  sweep:
    cluster.nvlink_domain + workload.parallelism.tp: [[8, 8], [32, 32], [72, 72]]
    study.recovery.policy: [restart, replace, drop_replica, ntp, ntp_power_boost]
