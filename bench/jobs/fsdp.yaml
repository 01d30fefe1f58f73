# Llama 3 70B on 4,096 ranks, FSDP with tp 8.
duration: 60s
cluster: {nodes: 512}
workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8}
  zero: 3
  global_batch: 2048
