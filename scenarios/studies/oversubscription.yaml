# What does a thinner spine cost a job that shards its weights, and whose nodes lie anywhere in a shared cluster?
# Goodput counts from each fabric's own healthy job, so compare the tokens.
version: 1
name: oversubscription

cluster:
  nodes: 64
  gpu: h100
  placement: scattered
  fabric: {kind: fat_tree, nodes_per_leaf: 4}

workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8, dp: 64}
  zero: 3
  recompute: selective
  global_batch: 128
  checkpoint: {every: 1h, takes: 30s}

study:
  horizon: 30d
  recovery: {policy: restart, detection_time: 30s}
  sweep:
    cluster.fabric.oversubscription: [1, 2, 4, 8, 16]
