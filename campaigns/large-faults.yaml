# Faults in Llama 3 70B on 4,096 ranks, under imperfect telemetry.
version: 1
name: large-faults
seed: 1
duration: 60s
cluster: {nodes: 512}
workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8, pp: 4}
  global_batch: 1024
  noise: {jitter: 1.5%}
telemetry: {loss: 1%, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 30
  parts:
    - &at {between: [12s, 20s]}
    - &slow_gpu {kind: throttle, rank: random, at: *at, factor: {one_of: [1.1, {between: [1.1, 1.6]}]}}
    - &slow_link {kind: link_degrade, rank: random, at: *at, factor: {one_of: [2, {between: [2.0, 6.0]}]}}
  vary:
    fault:
      - {faults: [{kind: {one_of: [stall, gpu_hang, crash, link_drop]}, rank: random, at: *at}], weight: 3}
      - {faults: [{kind: mismatch, rank: random, at: *at, what: {one_of: [op, size, dtype, extra]}}]}
      - {faults: [*slow_gpu]}
      - {faults: [*slow_link]}
      - {faults: [*slow_gpu, {<<: *slow_link, rank: {one_of: [same, random]}}]}
