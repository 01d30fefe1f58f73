# Which layout trains Llama 3 405B most cheaply on 2,048 H100s? Answer it with: faultline plan FILE
version: 1
name: which-layout

cluster: {nodes: 256, gpu: h100}

workload:
  model: llama3-405b
  framework: megatron
  global_batch: 2048
  checkpoint: {every: 30min, takes: 30s}

study:
  horizon: 30d
  recovery: {policy: restart, detection_time: 30s}
  price_per_gpu_hour: 2.5
