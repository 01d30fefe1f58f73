{cluster: {nodes: 1}, workload: {model: llama3-8b, global_batch: 16, micro_batch: 1}}
