# The NIC of rank 5 has a quarter of its bandwidth. Back-pressure slows the whole ring to that rate,
# but only the two edges at this NIC spend the time on the wire.
version: 1
name: link-degrade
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
  - {kind: link_degrade, rank: 5, at: 10s, factor: 4}
expect:
  - {class: S2, ranks: [5], component: nic, within: 15s}
