# One number in rank 5's copy of the weights changes. The job trains on, and only its replicas show it.
version: 1
name: corrupt
seed: 1
duration: 35s
cluster: {nodes: 4, gpus_per_node: 4, gpu: h100}
workload:
  parallelism: {tp: 4, dp: 4}
  step:
    - repeat: 2
      step:
        - {op: compute, time: 60ms}
        - {op: all_reduce, size: 64MiB, group: tp}
    - {op: all_reduce, size: 256MiB, group: dp}
faults:
  - {kind: corrupt, rank: 5, step: 80, what: weights}
expect:
  - {class: C1, ranks: [5], within: 10s}
