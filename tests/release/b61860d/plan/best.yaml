cluster:
  nodes: 1
workload:
  model: llama3-8b
  global_batch: 16
  micro_batch: 1
  parallelism:
    tp: 1
    cp: 1
    ep: 1
    pp: 1
    dp: 8
  virtual_stages: 1
  zero: 1
  recompute: none
