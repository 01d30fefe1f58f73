# Llama 3 405B on 131,072 ranks, tp 8 and pp 16.
duration: 60s
cluster: {nodes: 16384}
workload:
  model: llama3-405b
  framework: megatron
  parallelism: {tp: 8, pp: 16}
  global_batch: 16384
