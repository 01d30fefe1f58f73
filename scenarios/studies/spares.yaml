# How many spare nodes should 4,096 GPUs have? Too few, and the job waits for repairs; each one more costs money.
version: 1
name: spares

cluster: {nodes: 512, gpus_per_node: 8, gpu: h100}

workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8, pp: 4, dp: 128}
  global_batch: 2048
  checkpoint: {every: 45min, takes: 30s}

study:
  horizon: 54d
  failures: {per_1000_node_days: 3.8, repair: 20h, repair_times: exponential}
  recovery: {policy: restart, restart_time: 10min}
  price_per_gpu_hour: 2
  sweep:
    study.recovery.spares: [0, 1, 2, 4, 6, 8, 16]
