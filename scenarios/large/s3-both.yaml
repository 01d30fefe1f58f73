# One of 4,096 ranks has both a slow GPU and a slow NIC, which makes one diagnosis.
version: 1
name: s3-both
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
  - {kind: throttle, rank: 4001, at: 20s, factor: 1.4}
  - {kind: link_degrade, rank: 4001, at: 20s, factor: 4}
expect:
  - {class: S3, ranks: [4001], within: 30s}
