# The link of rank 2 falls to a quarter of its bandwidth.
# Small enough for every backend: add --backend host, cuda or nccl.
version: 1
name: s2-link-degrade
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
  - {kind: link_degrade, rank: 2, at: 5s, factor: 4}
expect:
  - {class: S2, ranks: [2], within: 20s}
