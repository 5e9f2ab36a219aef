# The profile behind `snakemake --profile slurm`. A site edits site.yaml, not this file.
__use_yte__: true
__definitions__:
  - from rvefactory.plan.driver import job_limit
executor: slurm
config:
  site: slurm/site.yaml
jobs: ?job_limit("slurm/site.yaml")
local-cores: 2
retries: 2
latency-wait: 60
show-failed-logs: true
slurm-status-command: squeue # with sacct, the driver hangs after scancel
slurm-init-seconds-before-status-checks: 10
slurm-jobname-prefix: rvefactory
