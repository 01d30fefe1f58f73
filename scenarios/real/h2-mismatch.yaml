# Rank 2 calls another op than its peers.
# Small enough for every backend: add --backend host, cuda or nccl.
version: 1
name: h2-mismatch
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
  - {kind: mismatch, rank: 2, at: 5s, what: op}
expect:
  - {class: H2, ranks: [2], within: 20s}
