# Two families of jobs that the detector was not tuned on: fine-grained experts in a pipeline, and an interleaved
# pipeline of A100s under a thin spine. Noise and faults are those of campaigns/layouts.yaml.
version: 1
name: other-layouts
seed: 1
duration: 150s
workload:
  noise: {jitter: 1.5%, gpu_spread: 0.5%, sequence_imbalance: 10%, gc_pause: {every: 2min, takes: 330ms}, network: 20%}
telemetry: {profile: torch, loss: 1%, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 200
  parts:
    - &at {between: [20s, 40s]}
    - &slow_gpu {kind: throttle, rank: random, at: *at, factor: {between: [1.2, 3.0]}}
    - &slow_link {kind: link_degrade, rank: random, at: *at, factor: {between: [2.0, 10.0]}}
  vary:
    job:
      - cluster: {nodes: 6, gpu: h200}
        workload:
          model: qwen3-30b-a3b
          parallelism: {ep: 8, pp: 2}
          sequence_length: 4096
          global_batch: 192
          noise: {expert_imbalance: 20%}
      - cluster: {nodes: 12, gpu: a100, fabric: {kind: fat_tree, nodes_per_leaf: 4, oversubscription: 2}}
        workload:
          model: llama3-8b
          framework: megatron-2021
          parallelism: {tp: 4, pp: 4}
          virtual_stages: 2
          global_batch: 48
    fault:
      - faults: [{kind: stall, rank: random, at: *at}]
      - faults: [{kind: mismatch, rank: random, at: *at, what: {one_of: [op, size, dtype, skip, extra]}}]
      - {faults: [{kind: {one_of: [gpu_hang, kernel_hang, crash, link_drop]}, rank: random, at: *at}], weight: 2}
      - {faults: [*slow_gpu], weight: 2}
      - faults: [{kind: input_delay, rank: random, at: *at, delay: {between: [500ms, 2000ms]}}]
      - {faults: [*slow_link], weight: 2}
      - faults: [*slow_gpu, {<<: *slow_link, rank: same}]
