# Llama 3 70B on 4,096 GB200s in NVL72 racks, FSDP with tp 8.
duration: 60s
cluster: {nodes: 1024, gpus_per_node: 4, gpu: gb200, nvlink_domain: 72}
workload:
  model: llama3-70b
  framework: megatron
  parallelism: {tp: 8}
  zero: 3
  global_batch: 2048
