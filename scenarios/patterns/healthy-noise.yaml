# All four kinds of noise, checkpoints far longer than the hang timeout, and imperfect telemetry.
# None of it is a fault.
version: 1
name: healthy-noise
seed: 1
duration: 10min
cluster: {nodes: 16, gpus_per_node: 8, gpu: h100}
workload:
  model: llama3-70b
  parallelism: {tp: 8, pp: 4, dp: 4}
  global_batch: 32
  checkpoint: {every: 2min, takes: 90s}
  noise:
    jitter: 3%
    gpu_spread: 0.5%
    sequence_imbalance: 10%
    gc_pause: {every: 2min, takes: 330ms}
telemetry: {loss: 1%, delay: 500ms, clock_skew: 3s}
expect: []
