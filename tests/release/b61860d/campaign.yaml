# A campaign of random faults, to gate a detector in CI.
#   faultline suite FILE --write-baseline baseline.json    once; commit the file
#   faultline suite FILE --baseline baseline.json          exits with 1 if a case has become worse
version: 1
seed: 1
duration: 70s

cluster: {nodes: 4, gpus_per_node: 4}
workload:
  model: llama3-8b
  parallelism: {tp: 4}
  global_batch: 16

detectors:
  - faultline
  - {name: ccl-d, hang_after: 30s, window: 10s}   # its published 300s and 60s need longer runs

campaign:
  runs: 40
  parts:
    - &anywhere {rank: random, at: {between: [15s, 30s]}}
  vary:
    fault:
      - {}                     # a healthy run
      - faults: [{<<: *anywhere, kind: {one_of: [stall, mismatch, gpu_hang, crash, link_drop]}}]
        weight: 3
      - faults: [{<<: *anywhere, kind: throttle, factor: {between: [1.1, 2.0]}}]
        weight: 2
      - faults: [{<<: *anywhere, kind: link_degrade, factor: {between: [2.0, 8.0]}}]
        weight: 2
