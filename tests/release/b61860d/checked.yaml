version: 1
name: ntp
seed: 1
duration: 2min
cluster:
  nodes: 8
  gpu:
    preset: h100
    vendor: nvidia
    tflops: 989.0
    efficiency: 51.6%
    fp8_speedup: 2.0
    fp4_speedup: 0.0
    memory: 80GiB
    memory_bandwidth: 26800Gbps
    pcie_bandwidth: 400Gbps
    nvlink_bandwidth: 2848Gbps
    nvlink_latency: 3400ns
    launch_latency: 8400ns
    relay_efficiency: 83%
    nvls_efficiency: 85%
    ll_bandwidth: 1128Gbps
  gpus_per_node: 8
  nvlink_domain: 8
  nic:
    per_node: 8
    bandwidth: 400Gbps
    latency: 5us
    efficiency: 97.5%
    send_efficiency: 91%
    peer_bandwidth: 200Gbps
    step_time: {ll: 1500ns, ll128: 7us, simple: 17us}
    send_time: 5us
    handshake: 0s
    ll128: true
    tuner_overhead: 1us
  fabric: {kind: rail, nodes_per_leaf: 32, oversubscription: 1.0, spine_latency: 1us, routing: adaptive}
  placement: packed
  cross_vendor: direct
  host: {socket_bandwidth: 42Gbps, reduce_bandwidth: 80Gbps, latency: 50us}
  power_headroom: 0%
workload:
  parallelism: {tp: 8, cp: 1, ep: 1, dp: 4, pp: 2}
  model: llama3-70b
  sequence_length: 8192
  global_batch: 32
  micro_batch: 1
  virtual_stages: 1
  precision: bf16
  framework: megatron
  tp_overlap: 60%
  ep_overlap: 35%
  sequence_parallel: true
  gradient_dtype: bfloat16
  zero: 1
  recompute: selective
  process_groups: single
  train_steps: 0
  checkpoint: none
  noise: {jitter: 1%, gpu_spread: 0%, sequence_imbalance: 0%, gc_pause: none}
communicator: {algorithm: auto, protocol: auto, channels: auto}
telemetry: {profile: full, period: 1s, loss: 0%, delay: 0s, clock_skew: 0s}
faults:
  - {kind: gpu_hang, ranks: [21], at: 30s}
detectors:
  - {name: faultline, hang_after: 15s, window: 2s, slow_compute: 1.055, slow_link: 1.3, deviations: 7.0}
  - {name: ccl-d, hang_after: 5min, window: 1min, slow_ratio: 3.0}
  - {name: watchdog, hang_after: 10min}
expect:
  - {class: H3, ranks: [21], within: 30s}
recovery:
  policy: ntp
  detector: {name: faultline, hang_after: 15s, window: 2s, slow_compute: 1.055, slow_link: 1.3, deviations: 7.0}
  restart_time: 10min
  reconfigure_time: 10s
  manual_time: 1h
  spares: unlimited
  spares_first: false
  rack_power: 100%
  power_exponent: 0.5
