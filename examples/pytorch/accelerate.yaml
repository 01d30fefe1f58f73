# For `accelerate launch`: three processes of torchrun's. trainer.py keeps them on the CPU, where accelerate's own mode needs MPI.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 3
main_process_ip: 127.0.0.1
use_cpu: false
