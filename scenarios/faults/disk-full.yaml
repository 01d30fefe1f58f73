# Two checkpoints find the disk full, so a crash after them costs the steps since the one before.
version: 1
name: disk-full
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
  checkpoint: {every: 5s, takes: 1s}
faults:
  - {kind: disk_full, at: 8s, for: 12s}
  - {kind: exception, rank: 5, at: 20s}
recovery: {policy: restart, restart_time: 5s}
expect:
  - {class: H3, ranks: [5], within: 10s}
expect_job: {survives: true, resumes_within: 15s, same_weights: true}
