# Mixtral with expert, context and fully sharded data parallelism on an oversubscribed fat tree,
# where the job's own traffic contends all the time. One NIC is slow.
version: 1
name: mixture-of-experts
seed: 1
duration: 50s
cluster:
  nodes: 8
  gpus_per_node: 8
  fabric: {kind: fat_tree, nodes_per_leaf: 4, oversubscription: 2}
workload:
  model: mixtral-8x7b
  parallelism: {tp: 4, cp: 2, dp: 8, ep: 4}
  global_batch: 16
  zero: 3
faults:
  - {kind: link_degrade, rank: 21, at: 15s, factor: 4}
expect:
  - {class: S2, ranks: [21], component: nic, within: 30s}
