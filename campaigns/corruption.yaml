# Wrong results in jobs that have several copies of each weight, and NaNs in jobs that have one.
version: 1
name: corruption
seed: 1
duration: 90s
workload:
  model: llama3-8b
  noise: {jitter: 1.5%, gpu_spread: 0.5%, network: 20%}
telemetry: {profile: torch, loss: 1%, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 300
  parts:
    - &nan {kind: corrupt, rank: random, what: nan, step: {between: [5, 15]}}
    - &either {<<: *nan, what: {one_of: [nan, weights]}}
  vary:
    job:
      - cluster: {nodes: {one_of: [3, 4, 8]}}
        workload: {parallelism: {tp: 8}, zero: 0, global_batch: 24}
        faults: [*either]
      - cluster: {nodes: 4}
        workload: {parallelism: {shard: 8}, zero: 3, global_batch: 32}
        faults: [*either]
      - cluster: {nodes: 4}
        workload: {parallelism: {tp: 2, pp: {one_of: [1, 2]}}, zero: {one_of: [1, 3]}, global_batch: 32}
        faults: [*nan]
