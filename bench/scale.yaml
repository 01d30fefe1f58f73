# The job of the simulator's benchmarks.
name: scale
duration: 10min
cluster: {nodes: 512}
workload:
  model: llama3-70b
  parallelism: {tp: 8, pp: 4}
  global_batch: 2048
  noise: {jitter: 1%}
faults:
  - {kind: throttle, rank: 42, at: 15s, factor: 1.5}
expect:
  - {class: S1, ranks: [42]}
