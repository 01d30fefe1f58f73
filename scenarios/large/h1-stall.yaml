# One of 4,096 ranks does not enter its next collective, and all the others come to wait for it.
version: 1
name: h1-stall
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
  - {kind: stall, rank: 2749, at: 20s}
expect:
  - {class: H1, ranks: [2749], within: 30s}
