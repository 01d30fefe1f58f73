# Faults in the layouts that people train with, on 16 to 144 ranks, with every kind of noise and the torch probe.
version: 1
name: layouts
seed: 1
duration: 150s
workload:
  noise: {jitter: 1.5%, gpu_spread: 0.5%, sequence_imbalance: 10%, gc_pause: {every: 2min, takes: 330ms}, network: 20%}
telemetry: {profile: torch, loss: 1%, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 1500
  parts:
    - &at {between: [20s, 40s]}
    - &slow_gpu {kind: throttle, rank: random, at: *at, factor: {between: [1.2, 3.0]}}
    - &slow_link {kind: link_degrade, rank: random, at: *at, factor: {between: [2.0, 10.0]}}
  vary:
    job:
      - cluster: {nodes: {one_of: [3, 4, 8]}}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: {one_of: [1, 2, 4]}}, global_batch: 192}
      - cluster: {nodes: {one_of: [3, 4]}}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: {one_of: [1, 2, 4]}}, zero: 3, global_batch: 96}
      - cluster: {nodes: 4}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: {one_of: [1, 2]}, shard: {one_of: [4, 8]}}, zero: 3, global_batch: 96}
      - cluster: {nodes: {one_of: [8, 16]}}
        workload: {model: llama3-70b, framework: megatron, parallelism: {tp: 8, pp: {one_of: [2, 4]}}, global_batch: 32}
      - cluster: {nodes: 4}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: 2, cp: {one_of: [2, 4]}}, zero: {one_of: [1, 3]}, sequence_length: 32768, global_batch: 16}
      - cluster: {nodes: 4}
        workload:
          model: mixtral-8x7b
          framework: megatron
          parallelism: {tp: {one_of: [1, 2]}, ep: {one_of: [4, 8]}}
          zero: {one_of: [1, 3]}
          global_batch: 64
          noise: {expert_imbalance: 20%}
      - cluster: {nodes: {one_of: [4, 8]}, nic: {per_node: {one_of: [2, 4]}}}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: 8}, global_batch: 64}
      - cluster: {nodes: 36, gpu: gb200, gpus_per_node: 4, nvlink_domain: 72}
        workload: {model: llama3-70b, framework: megatron, parallelism: {tp: 4, pp: 2}, global_batch: 144}
        weight: 0.5
    fault:
      - faults: [{kind: stall, rank: random, at: *at}]
      - faults: [{kind: mismatch, rank: random, at: *at, what: {one_of: [op, size, dtype, skip, extra]}}]
      - {faults: [{kind: {one_of: [gpu_hang, kernel_hang, crash, link_drop]}, rank: random, at: *at}], weight: 2}
      - {faults: [*slow_gpu], weight: 2}
      - faults: [{kind: input_delay, rank: random, at: *at, delay: {between: [500ms, 2000ms]}}]
      - {faults: [*slow_link], weight: 2}
      - faults: [*slow_gpu, {<<: *slow_link, rank: same}]
