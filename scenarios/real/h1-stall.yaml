# Rank 2 stops before a collective.
# Small enough for every backend: add --backend host, cuda or nccl.
version: 1
name: h1-stall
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
  - {kind: stall, rank: 2, at: 5s}
expect:
  - {class: H1, ranks: [2], within: 20s}
