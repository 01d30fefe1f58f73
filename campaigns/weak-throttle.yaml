# A GPU that is 5% slow, under the noise of campaigns/layouts.yaml.
version: 1
name: weak-throttle
seed: 1
duration: 200s
workload:
  noise: {jitter: 1.5%, gpu_spread: 0.5%, sequence_imbalance: 10%, gc_pause: {every: 2min, takes: 330ms}, network: 20%}
telemetry: {profile: torch, loss: 1%, clock_skew: 3s}
detectors: [faultline]
faults: [{kind: throttle, rank: random, at: {between: [50s, 70s]}, factor: 1.05}]

campaign:
  runs: 100
  vary:
    job:
      - cluster: {nodes: {one_of: [8, 16]}}
        workload: {model: llama3-70b, framework: megatron, parallelism: {tp: 8, pp: {one_of: [2, 4]}}, global_batch: 32}
      - cluster: {nodes: {one_of: [4, 8]}}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: {one_of: [2, 4, 8]}}, global_batch: 192}
      - cluster: {nodes: 4}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: {one_of: [2, 4]}}, zero: 3, global_batch: 96}
      - cluster: {nodes: 4}
        workload: {model: llama3-8b, framework: megatron, zero: {one_of: [1, 3]}, global_batch: 192}
