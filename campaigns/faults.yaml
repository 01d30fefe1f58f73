# Faults of every kind, strength and place, in jobs of 32 to 512 ranks, on a noisy network and under imperfect telemetry.
version: 1
name: faults
seed: 1
duration: 100s
cluster:
  nic: {bandwidth: {one_of: [400Gbps, 400Gbps, 200Gbps, 100Gbps]}}
  fabric: {kind: {one_of: [rail, rail, fat_tree]}, nodes_per_leaf: {one_of: [2, 4, 32]}}
workload:
  noise: {jitter: 1.5%, network: 20%}
telemetry: {profile: torch, loss: 1%, clock_skew: 3s}
detectors: [faultline]

campaign:
  runs: 1000
  parts:
    - &at {between: [10s, 40s]}
    - &any_time {one_of: [0s, *at, *at, *at, *at]}
    - &slower {one_of: [1.1, {between: [1.1, 1.3]}, {between: [1.3, 3.0]}]}
    - &thinner {one_of: [2, {between: [2.0, 10.0]}]}
    - &size {one_of: [4MiB, 16MiB, 64MiB, 256MiB]}
    - &layer {repeat: {between: [1, 6]}, step: [{op: compute, time: {between: [20ms, 120ms]}}, {op: all_reduce, size: *size, group: tp}]}
    - &gradients {op: {one_of: [all_reduce, all_reduce, reduce_scatter, all_gather]}, size: *size, group: dp}
  vary:
    job:
      - cluster: {nodes: {one_of: [4, 6, 8, 16, 32, 64]}}
        workload: {parallelism: {tp: {one_of: [1, 2, 4, 8]}}, step: [*layer, *gradients]}
        communicator: {algorithm: {one_of: [auto, auto, ring, tree]}}
        weight: 3
      - cluster: {nodes: {one_of: [32, 48]}, gpus_per_node: {one_of: [1, 2, 4]}, gpu: a100}
        workload: {step: [*layer, *gradients]}
      - cluster: {nodes: {one_of: [8, 12, 16, 32]}}
        workload:
          parallelism: {tp: {one_of: [4, 8]}, pp: 2}
          step: [*layer, {op: send_recv, size: *size, group: pp}, *layer, *gradients]
      - cluster: {nodes: {one_of: [4, 8]}, gpu: {one_of: [a100, h100]}}
        workload: {model: llama3-8b, framework: megatron, parallelism: {tp: {one_of: [1, 2, 4]}}, global_batch: 64, zero: {one_of: [1, 1, 2, 3]}}
      - cluster: {nodes: {one_of: [8, 16, 32, 64]}}
        workload: {model: llama3-70b, framework: megatron, parallelism: {tp: 8, pp: {one_of: [2, 4]}}, global_batch: {one_of: [64, 128]}}
        weight: 2
      - cluster: {nodes: 4}
        workload:
          model: llama3-8b
          framework: megatron
          parallelism: {one_of: [{tp: 2, pp: 4}, {tp: 2, cp: 2}, {tp: 4, pp: 2}]}
          virtual_stages: {one_of: [1, 2]}
          global_batch: 32
        weight: 0.5
      - cluster: {nodes: 4}
        workload: {model: mixtral-8x7b, framework: megatron, parallelism: {tp: 2, ep: {one_of: [4, 8]}}, global_batch: 48}
        weight: 0.5
    fault:
      - faults: [{kind: stall, rank: random, at: *any_time}]
      - faults: [{kind: mismatch, rank: random, at: *at, what: {one_of: [op, size, dtype, skip, extra]}}]
        weight: 2
      - faults: [{kind: gpu_hang, rank: random, at: *at}]
      - faults: [{kind: crash, rank: random, at: *at}]
      - faults: [{kind: link_drop, rank: random, at: *at, link: {one_of: [nic, nic, nvlink]}, silent: {one_of: [false, false, true]}}]
      - faults: [{kind: throttle, rank: random, at: *any_time, factor: *slower}]
        weight: 3
      - faults: [{kind: input_delay, rank: random, at: *at, delay: {between: [500ms, 2000ms]}}]
      - faults: [{kind: link_degrade, rank: random, at: *any_time, factor: *thinner, link: {one_of: [nic, nic, nvlink]}}]
        weight: 3
      - faults: [{kind: link_flap, rank: random, at: *at, period: {between: [1s, 5s]}, down: {between: [100ms, 500ms]}}]
      - faults: [{kind: congestion, rank: random, at: *at, load: {between: [50%, 90%]}}]
      # A whole node or switch.
      - faults:
          - one_of:
              - {kind: throttle, node: random, at: *at, factor: *slower}
              - {kind: crash, node: random, at: *at}
              - {kind: link_degrade, node: random, at: *at, factor: *thinner}
              - {kind: link_degrade, switch: random, at: *at, factor: *thinner}
              - {kind: link_drop, switch: random, at: *at}
        weight: 2
      # Two at once.
      - faults: [{kind: {one_of: [gpu_hang, stall, crash]}, ranks: [random, neighbour], at: *at}]
        weight: 0.5
      - faults:
          - {kind: throttle, rank: random, at: *at, factor: *slower}
          - {kind: link_degrade, rank: {one_of: [same, same, random]}, at: *at, factor: *thinner}
        weight: 2
      - faults:
          - {kind: throttle, rank: random, at: *at, factor: *slower}
          - {kind: throttle, rank: random, at: *at, factor: *slower}
        weight: 0.5
      - faults:
          - {kind: link_degrade, rank: random, at: *at, factor: *thinner}
          - {kind: link_degrade, rank: random, at: *at, factor: *thinner}
        weight: 0.5
      - faults:
          - {kind: throttle, rank: random, at: 10s, factor: {between: [1.3, 3.0]}}
          - {kind: {one_of: [stall, crash, mismatch]}, rank: random, at: 70s}
        weight: 0.5
