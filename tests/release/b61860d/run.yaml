# A fault scenario. Run it with: faultline run FILE --out out/run
# `faultline list` names the other faults, GPUs and models, and `faultline check FILE` shows every default.
version: 1
seed: 1
duration: 1min                 # simulated

cluster:
  nodes: 4
  gpus_per_node: 8
  gpu: h100
  nic: {bandwidth: 400Gbps}

workload:
  model: llama3-8b
  parallelism: {tp: 4, pp: 2}  # data parallelism fills the cluster
  global_batch: 32

faults:
  - {kind: throttle, rank: 5, at: 20s, factor: 1.5}

detectors: [faultline, ccl-d, watchdog]

expect:                        # of the first detector; if it says anything else, the exit status is 1
  - {class: S1, ranks: [5], within: 30s}
