# Llama 3 70B on 4,096 ranks, tp 8 and pp 4.
duration: 60s
cluster: {nodes: 512}
workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8, pp: 4}
  global_batch: 2048
