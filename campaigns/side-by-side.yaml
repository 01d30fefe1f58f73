# Every detector on the same faults. The baselines have the settings that scripts/tune-baselines found.
# Hangs and slowness last long enough for CCL-D's published settings too.
version: 1
name: side-by-side
seed: 1
duration: 330s
cluster: {nodes: {one_of: [4, 8]}}
workload:
  noise: {jitter: 1.5%}
telemetry: {loss: 1%, clock_skew: 3s}
detectors:
  - faultline
  - {name: ccl-d, hang_after: 15s, window: 5s, slow_ratio: 3}
  - {name: ccl-d-send, hang_after: 15s, window: 5s, slow_ratio: 3}
  - {name: ccl-d, label: ccl-d-published}
  - {name: c4d, hang_after: 15s, window: 20s, slow_ratio: 1.25}
  - {name: greyhound, slow_ratio: 1.25}
  - {name: nccl-ras, hang_after: 5s}
  - {name: stacks, hang_after: 15s}
  - {name: watchdog, hang_after: 30s}

campaign:
  runs: 240
  parts:
    - &at {between: [60s, 90s]}
    - &size {one_of: [16MiB, 256MiB, 1GiB]}
    - &slow_gpu {kind: throttle, rank: random, at: *at, factor: {one_of: [{between: [1.1, 2.0]}, {between: [2.0, 6.0]}]}}
    - &slow_link {kind: link_degrade, rank: random, at: *at, factor: {between: [2.0, 10.0]}}
  vary:
    job:
      - workload:
          parallelism: {tp: {one_of: [1, 4, 8]}}
          step:
            - {repeat: 2, step: [{op: compute, time: {between: [50ms, 300ms]}}, {op: all_reduce, size: *size, group: tp}]}
            - {op: all_reduce, size: *size, group: dp}
      - workload: {model: llama3-8b, framework: megatron, parallelism: {tp: 4, pp: {one_of: [1, 2]}}, global_batch: 64}
    fault:
      - {duration: 7min, faults: [{kind: stall, rank: random, at: *at}]}
      - {duration: 7min, faults: [{kind: mismatch, rank: random, at: *at, what: {one_of: [op, size, dtype, skip, extra]}}]}
      - {duration: 7min, faults: [{kind: {one_of: [gpu_hang, crash, link_drop]}, rank: random, at: *at}]}
      - {faults: [*slow_gpu]}
      - {faults: [*slow_link]}
      - {faults: [*slow_gpu, {<<: *slow_link, rank: same}]}
