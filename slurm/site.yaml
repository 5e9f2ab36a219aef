# Your cluster. `snakemake --profile slurm preflight` tries these settings in tiny jobs.
account: null # the account to charge, where your site needs one
cpu_partition: cpu
gpu_partition: gpu # null trains on the CPU partition
launcher: srun --mpi=pmi2 # `-n RANKS` is appended
modules: [] # loaded at the start of each job, such as [cuda/13.0]
jobs: 100 # the most that are queued or running at a time
ranks: 8 # of a simulation job, unless a study says otherwise
