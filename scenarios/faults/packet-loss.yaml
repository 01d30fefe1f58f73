# A dirty cable at rank 5 loses 2% of its packets. Resending leaves the link under a third of its rate.
version: 1
name: packet-loss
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
  - {kind: packet_loss, rank: 5, at: 10s, rate: 2%}
expect:
  - {class: S2, ranks: [5], component: nic, within: 15s}
