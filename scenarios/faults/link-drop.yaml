# The NIC of rank 5 carries nothing, and its port shows as down. With `silent: true` the port shows
# nothing, and the two stuck messages, into it and out of it, still place the fault.
version: 1
name: link-drop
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
  - {kind: link_drop, rank: 5, at: 10s}
expect:
  - {class: H3, ranks: [5], component: nic, within: 20s}
