# For `accelerate launch --config_file recipes/multi_gpu.yaml -m abreast_launcher COMMAND ...`. Not run on GPUs here.
# On several machines, also pass --num_machines, --num_processes (in all), --machine_rank and --main_process_ip.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_machines: 1
num_processes: 8
gpu_ids: all
mixed_precision: bf16
use_cpu: false
