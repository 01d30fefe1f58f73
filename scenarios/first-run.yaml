# Llama 3 70B on 128 GPUs. One GPU is throttled for three minutes; later, another rank stalls and hangs
# the job. The run goes on long enough for all three detectors to speak.
version: 1
name: first-run
seed: 1
duration: 16min
cluster: {nodes: 16, gpus_per_node: 8, gpu: h100}
workload:
  model: llama3-70b
  parallelism: {tp: 8, pp: 4, dp: 4}
  global_batch: 32
faults:
  - {kind: throttle, rank: 42, at: 1min, for: 3min, factor: 1.5}
  - {kind: stall, rank: 99, at: 5min}
expect:
  - {class: S1, ranks: [42], within: 30s}
  - {class: H1, ranks: [99], within: 30s}
