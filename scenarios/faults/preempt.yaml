# Node 1 is told to end, and is gone five seconds later.
version: 1
name: preempt
seed: 1
duration: 40s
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
  - {kind: preempt, node: 1, at: 10s, grace: 5s}
expect:
  - {class: H3, ranks: [4-7], component: host, within: 20s}
expect_job: {survives: false}
