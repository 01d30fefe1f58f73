# Rank 5 runs out of memory once the job has done 80 steps.
version: 1
name: out-of-memory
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
  - {kind: out_of_memory, rank: 5, step: 80}
expect:
  - {class: H3, ranks: [5], component: software, within: 10s}
