# Short healthy jobs of any shape: models and spelled-out steps, on any fabric, with any noise and any probe.
version: 1
name: short-healthy
seed: 1
duration: {between: [1min, 3min]}
cluster:
  gpu: {one_of: [h100, h100, a100, h200, b200]}
  nic: {bandwidth: {one_of: [400Gbps, 200Gbps, 100Gbps]}, per_node: {one_of: [8, 8, 4, 2, 1]}}
  fabric:
    kind: {one_of: [rail, fat_tree]}
    nodes_per_leaf: {one_of: [2, 4, 32]}
    oversubscription: {one_of: [1, 1, 2, 4]}
    routing: {one_of: [adaptive, adaptive, ecmp]}
workload:
  checkpoint: {every: {one_of: [40s, 10min]}, takes: {between: [2s, 30s]}}
  noise:
    jitter: {one_of: [0%, 1%, 3%, 5%]}
    gpu_spread: {one_of: [0%, 0.5%, 2%]}
    sequence_imbalance: {one_of: [0%, 10%, 30%]}
    gc_pause: {every: {one_of: [30s, 2min, 1h]}, takes: {between: [100ms, 600ms]}}
    network: 20%
telemetry: {profile: torch, period: {one_of: [500ms, 1s, 1s, 2s]}, loss: {one_of: [0%, 1%, 10%]}, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 2000
  parts:
    - &size {one_of: [64KiB, 4MiB, 64MiB, 512MiB]}
    - &layer {repeat: {between: [1, 6]}, step: [{op: compute, time: {between: [20ms, 600ms]}}, {op: all_reduce, size: *size, group: tp}]}
    - &exchange {op: {one_of: [all_reduce, reduce_scatter, all_gather, all_to_all, broadcast]}, size: *size, group: dp}
  vary:
    job:
      - cluster: {nodes: {one_of: [1, 2, 3, 4, 6]}}
        workload: {parallelism: {tp: {one_of: [1, 2, 4, 8]}}, step: [*layer, *exchange]}
        communicator: {algorithm: {one_of: [auto, auto, ring, tree]}}
        weight: 3
      - cluster: {nodes: {one_of: [2, 4, 8]}}
        workload:
          parallelism: {tp: {one_of: [2, 8]}, pp: 2}
          step: [*layer, {op: send_recv, size: *size, group: pp}, *layer, *exchange]
      - cluster: {nodes: {one_of: [2, 4]}}
        workload:
          model: llama3-8b
          framework: megatron
          parallelism: {one_of: [{tp: 1}, {tp: 4}, {tp: 2, pp: 4}, {tp: 2, cp: 2}, {tp: 8, pp: 2}, {tp: 2, shard: 4}]}
          zero: {one_of: [1, 3]}
          global_batch: 64
        weight: 2
      - cluster: {nodes: 4}
        workload:
          model: mixtral-8x7b
          framework: megatron
          parallelism: {tp: {one_of: [1, 2]}, ep: {one_of: [4, 8]}}
          global_batch: 64
          noise: {expert_imbalance: 20%}
        weight: 0.5
