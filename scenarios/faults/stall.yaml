# Rank 5 stops before its next collective, as when a data loader deadlocks. Its probe lives on.
# Its tp group waits for it, and their dp groups wait for them: 15 victims and one origin.
version: 1
name: stall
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
  - {kind: stall, rank: 5, at: 10s}
expect:
  - {class: H1, ranks: [5], component: host, within: 20s}
