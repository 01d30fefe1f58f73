# Faults in FSDP, expert-parallel and context-parallel jobs of 16 to 32 ranks, with every kind of noise.
version: 1
name: sharded
seed: 1
duration: 100s
workload:
  noise: {jitter: 1.5%, gpu_spread: 0.5%, sequence_imbalance: 10%, gc_pause: {every: 2min, takes: 330ms}, network: 20%}
telemetry: {profile: torch, loss: 1%, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 200
  parts:
    - &at {between: [15s, 35s]}
    - &slow_gpu {kind: throttle, rank: random, at: *at, factor: {between: [1.2, 3.0]}}
    - &slow_link {kind: link_degrade, rank: random, at: *at, factor: {between: [2.0, 10.0]}}
  vary:
    job:
      - cluster: {nodes: {one_of: [3, 4]}}
        workload: {model: llama3-8b, parallelism: {tp: {one_of: [1, 2, 4]}}, zero: 3, global_batch: 96}
      - cluster: {nodes: 4}
        workload: {model: mixtral-8x7b, parallelism: {tp: {one_of: [1, 2]}, ep: {one_of: [4, 8]}}, zero: {one_of: [1, 3]}, global_batch: 64}
      - cluster: {nodes: 4}
        workload: {model: llama3-8b, parallelism: {tp: 2, cp: {one_of: [2, 4]}}, zero: {one_of: [1, 3]}, sequence_length: 32768, global_batch: 16}
    fault:
      - {}
      - faults: [{kind: stall, rank: random, at: *at}]
      - faults: [{kind: mismatch, rank: random, at: *at, what: {one_of: [op, size, dtype, skip, extra]}}]
      - {faults: [{kind: {one_of: [gpu_hang, crash, link_drop]}, rank: random, at: *at}], weight: 2}
      - {faults: [*slow_gpu], weight: 2}
      - faults: [{kind: input_delay, rank: random, at: *at, delay: {between: [500ms, 2000ms]}}]
      - {faults: [*slow_link], weight: 2}
      - faults: [*slow_gpu, {<<: *slow_link, rank: same}]
