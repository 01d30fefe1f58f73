# Rank 2 computes for half as long again.
# Small enough for every backend: add --backend host, cuda or nccl.
version: 1
name: s1-throttle
duration: 25s
cluster:
  nodes: 4
  gpus_per_node: 1
  nic: {bandwidth: 1Gbps}
workload:
  step:
    - {op: compute, time: 80ms}
    - {op: all_reduce, size: 2MiB, group: dp}
faults:
  - {kind: throttle, rank: 2, at: 5s, factor: 1.5}
expect:
  - {class: S1, ranks: [2], within: 20s}
