# DeepSeek-V3 on 2,048 ranks, ep 64 and pp 16, with uneven experts.
duration: 60s
cluster: {nodes: 256}
workload:
  model: deepseek-v3
  framework: megatron
  parallelism: {ep: 64, pp: 16}
  global_batch: 4096
  sequence_length: 4096
  noise: {expert_imbalance: 20%}
