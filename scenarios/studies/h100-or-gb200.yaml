# H100s, or GB200 NVL72 racks at twice the price? A rack runs 64 of its GPUs, and keeps two trays as spares.
version: 1
name: h100-or-gb200

cluster: {nodes: 256, gpu: h100}

workload:
  model: llama3-70b
  framework: megatron
  global_batch: 1024
  parallelism: {tp: 8, pp: 4}
  checkpoint: {every: 30min, takes: 30s}

study:
  horizon: 90d
  trials: 50
  rehearsal_ranks: 512
  failures: {per_1000_node_days: 5, repair: 3d}
  recovery: {policy: restart, detection_time: 30s}
  sweep:
    cluster + study.recovery.spares + study.price_per_gpu_hour:
      - [{nodes: 256, gpu: h100}, 8, 2.5]
      - [{nodes: 512, gpus_per_node: 4, nvlink_domain: 72, used_per_domain: 64, gpu: gb200}, null, 5]
