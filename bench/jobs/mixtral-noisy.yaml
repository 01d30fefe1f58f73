# Mixtral 8x7B on 4,096 ranks, ep 8 and pp 4, with uneven experts on a noisy network.
duration: 60s
cluster: {nodes: 512}
workload:
  model: mixtral-8x7b
  framework: megatron
  parallelism: {ep: 8, pp: 4}
  global_batch: 16384
  noise: {expert_imbalance: 20%, network: 20%}
