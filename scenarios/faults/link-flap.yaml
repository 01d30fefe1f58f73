# The NIC of rank 5 is down for 300 ms in every 2 s, as with a loose cable.
version: 1
name: link-flap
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
  - {kind: link_flap, rank: 5, at: 10s, period: 2s, down: 300ms}
expect:
  - {class: S2, ranks: [5], component: nic, within: 15s}
