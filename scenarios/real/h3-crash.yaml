# The process of rank 2 is killed.
# Small enough for every backend: add --backend host, cuda or nccl.
version: 1
name: h3-crash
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
  - {kind: crash, rank: 2, at: 5s}
expect:
  - {class: H3, ranks: [2], within: 20s}
