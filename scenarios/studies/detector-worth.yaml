# What is a diagnosis in 30 seconds worth on 16,384 GPUs, against CCL-D and PyTorch's watchdog? A tenth of the
# failures only slow a GPU down.
version: 1
name: detector-worth

cluster: {nodes: 2048, gpus_per_node: 8, gpu: h100}

workload:
  model: llama3-405b
  framework: megatron
  parallelism: {tp: 8, pp: 16, dp: 128}
  global_batch: 2048
  recompute: selective
  checkpoint: {every: 20min, takes: 30s, in_memory: true}

telemetry: {profile: torch}

study:
  horizon: 54d
  failures:
    mix: {gpu_hang: 55%, crash: 14%, stall: 12%, link_drop: 9%, throttle: 10%}
    slow_factor: 1.3
  recovery: {restart_time: 10min}
  price_per_gpu_hour: 2
  sweep:
    study.recovery.policy: [restart, replace]
    study.recovery.detector + study.recovery.detection_time:
      - [null, 30s]
      - [faultline, null]
      - [ccl-d, null]
      - [watchdog, null]
