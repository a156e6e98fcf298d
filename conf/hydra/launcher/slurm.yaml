# python -m curriculum.train -m hydra/launcher=slurm hydra.launcher.partition=NAME ...
defaults:
  - submitit_slurm

timeout_min: 60
cpus_per_task: 4
mem_gb: 8
signal_delay_s: 120 # time to save before a job's limit
max_num_timeout: 20 # a job that runs out of time is queued again, and resumes
