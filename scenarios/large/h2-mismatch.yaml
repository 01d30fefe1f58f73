# One of 4,096 ranks calls a broadcast where its group calls an all-reduce.
version: 1
name: h2-mismatch
seed: 1
duration: 55s
cluster:
  nodes: 512
  gpus_per_node: 8
  gpu: h100
  nic: {per_node: 8, bandwidth: 400Gbps}
  fabric: {kind: rail, nodes_per_leaf: 32, oversubscription: 1}
workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8, pp: 4, dp: 128}
  sequence_length: 8192
  global_batch: 2048
faults:
  - {kind: mismatch, rank: 613, at: 20s, what: op}
expect:
  - {class: H2, ranks: [613], within: 5s}
