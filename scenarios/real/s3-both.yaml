# Rank 2 is slow in both compute and communication.
# Small enough for every backend: add --backend host, cuda or nccl.
version: 1
name: s3-both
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
  - {kind: link_degrade, rank: 2, at: 5s, factor: 4}
expect:
  - {class: S3, ranks: [2], within: 20s}
