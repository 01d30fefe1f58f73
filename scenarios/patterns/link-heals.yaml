# A link drops for four seconds and heals, which is too short to be called a hang.
version: 1
name: link-heals
duration: 90s
cluster: {nodes: 4}
workload:
  parallelism: {tp: 8}
  step:
    - {repeat: 4, step: [{op: compute, time: 50ms}, {op: all_reduce, size: 16MiB, group: tp}]}
    - {op: all_reduce, size: 16MiB, group: dp}
  noise: {jitter: 1.5%}
faults:
  - {kind: link_drop, rank: 9, at: 20s, for: 4s}
telemetry: {loss: 1%, clock_skew: 3s}
expect: []
