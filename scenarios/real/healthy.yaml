# Eight ranks make every kind of call, and nothing is wrong.
# Small enough for every backend: add --backend host, cuda or nccl.
version: 1
name: healthy
duration: 25s
cluster:
  nodes: 8
  gpus_per_node: 1
  nic: {bandwidth: 1Gbps}
workload:
  parallelism: {tp: 2, dp: 4}
  step:
    - {op: compute, time: 100ms}
    - {op: all_reduce, size: 1MiB, group: tp}
    - {op: compute, time: 100ms}
    - {op: reduce_scatter, size: 2MiB, group: dp}
    - {op: all_gather, size: 2MiB, group: dp}
    - {op: send_recv, size: 250001B, group: dp}
    - {op: all_to_all, size: 512KiB, group: world}
    - {op: broadcast, size: 512KiB, group: world}
    - {op: barrier, group: world}
expect: []
