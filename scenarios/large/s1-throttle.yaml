# One of 4,096 GPUs needs 1.2 times as long.
version: 1
name: s1-throttle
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
  - {kind: throttle, rank: 1234, at: 20s, factor: 1.2}
expect:
  - {class: S1, ranks: [1234], within: 30s}
