# A hundred healthy hours on 64 to 128 ranks, with every kind of noise and six-minute checkpoints.
version: 1
name: healthy
seed: 1
duration: 1h
cluster:
  nodes: {one_of: [8, 8, 8, 16]}
  nic: {bandwidth: {one_of: [400Gbps, 400Gbps, 100Gbps]}, per_node: {one_of: [8, 8, 8, 4]}}
  fabric:
    kind: {one_of: [rail, fat_tree]}
    nodes_per_leaf: {one_of: [4, 32]}
    oversubscription: {one_of: [1, 1, 2]}
    routing: {one_of: [adaptive, adaptive, ecmp]}
workload:
  checkpoint: {every: {between: [10min, 25min]}, takes: 6min}
  noise: {jitter: 3%, gpu_spread: {one_of: [0.5%, 1%]}, sequence_imbalance: 10%, gc_pause: {every: 2min, takes: 330ms}}
telemetry: {loss: 1%, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 100
  parts:
    - &size {one_of: [1MiB, 16MiB, 256MiB]}
    - &layer {repeat: {between: [1, 6]}, step: [{op: compute, time: {between: [100ms, 400ms]}}, {op: all_reduce, size: *size, group: tp}]}
  vary:
    job:
      - workload:
          parallelism: {tp: {one_of: [1, 4, 8]}}
          step: [*layer, {op: {one_of: [all_reduce, reduce_scatter, all_to_all]}, size: *size, group: dp}]
        weight: 3
      - workload: {model: llama3-8b, framework: megatron, parallelism: {tp: {one_of: [1, 2]}}, global_batch: 512}
      - workload: {model: llama3-70b, framework: megatron, parallelism: {tp: 8, pp: {one_of: [2, 4]}}, global_batch: 64}
        weight: 2
