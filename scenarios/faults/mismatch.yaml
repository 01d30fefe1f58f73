# Rank 5 makes one call with half the size that its group uses, and the group hangs.
# `what` can also be op, dtype, skip or extra.
version: 1
name: mismatch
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
  - {kind: mismatch, rank: 5, at: 10s, what: size}
expect:
  - {class: H2, ranks: [5], component: software, within: 5s}
