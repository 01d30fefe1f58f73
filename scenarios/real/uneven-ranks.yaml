# A step in which ranks differ, and nothing is wrong. Rank 0 reads the data for everyone, two pipelines of two ranks
# work on it, and the all-to-all is uneven. Small enough for --backend host.
version: 1
name: uneven-ranks
duration: 25s
cluster:
  nodes: 4
  gpus_per_node: 1
  nic: {bandwidth: 1Gbps}
workload:
  step:
    - {op: compute, time: 20ms, ranks: 0}
    - {op: broadcast, size: 256KiB}
    - {op: compute, time: 80ms, ranks: [0, 2]}
    - {op: send, size: 1MiB, ranks: [0, 2], to: next}
    - {op: recv, size: 1MiB, ranks: [1, 3], from: previous}
    - {op: compute, time: 80ms, ranks: [1, 3]}
    - {op: all_reduce, size: 1MiB, group: [0, 2]}
    - {op: all_reduce, size: 2MiB, group: [1, 3]}
    - {op: all_to_all, size: 1MiB, ranks: 0}
    - {op: all_to_all, size: 256KiB, ranks: 1-3}
expect: []
