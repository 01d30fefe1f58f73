# How often should a job save, when its storage takes 20 GB/s? Blocking checkpoints stop it for the whole write.
version: 1
name: checkpoint-interval

cluster: {nodes: 512, gpus_per_node: 8, gpu: h100}

workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8, pp: 4, dp: 128}
  global_batch: 2048
  checkpoint: {every: 45min, takes: 5s, storage_bandwidth: 20GB/s}

study:
  horizon: 54d
  recovery: {policy: restart, restart_time: 10min}
  sweep:
    workload.checkpoint.asynchronous: [false, true]
    workload.checkpoint.every: [5min, 10min, 20min, 30min, 45min, 1h, 2h, 4h]
