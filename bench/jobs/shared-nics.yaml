# Llama 3 70B on 4,096 ranks, tp 8 and pp 4, with 4 NICs a node.
duration: 60s
cluster: {nodes: 512, nic: {per_node: 4}}
workload:
  model: llama3-70b
  parallelism: {tp: 8, pp: 4}
  global_batch: 2048
