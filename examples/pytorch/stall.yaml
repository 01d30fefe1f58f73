# Rank 2 of an unmodified FSDP script stops making calls.
duration: 25s
cluster: {nodes: 4, gpus_per_node: 1}
workload:
  command: [python3, train.py, --layout, fsdp]
faults: [{kind: stall, rank: 2, at: 6s}]
detectors: [{name: faultline, hang_after: 8s}]
expect: [{class: H1, ranks: [2]}]
