# A cluster of 256 H100s is to double. Are MI300Xs worth it, and does the transport between the vendors matter?
version: 1
name: mixed-vendor-expansion

cluster:
  pools: [{nodes: 32, gpu: h100}]

workload:
  model: llama3-8b
  framework: megatron
  parallelism: {tp: 2}
  global_batch: 2048
  checkpoint: {every: 1h, takes: 30s}

study:
  horizon: 30d
  recovery: {policy: restart, detection_time: 30s}
  sweep:
    workload.parallelism.pp: [1, 2]
    cluster.pools + cluster.cross_vendor:
      - [[{nodes: 32, gpu: h100}], direct]
      - [[{nodes: 64, gpu: h100}], direct]
      - [[{nodes: 32, gpu: h100}, {nodes: 32, gpu: mi300x}], direct]
      - [[{nodes: 32, gpu: h100}, {nodes: 32, gpu: mi300x}], host_staged]
