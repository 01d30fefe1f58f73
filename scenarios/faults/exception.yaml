# Rank 5 ends with an error of its own. Its probe says so, and the others wait for it.
version: 1
name: exception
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
  - {kind: exception, rank: 5, at: 10s}
expect:
  - {class: H3, ranks: [5], component: software, within: 10s}
