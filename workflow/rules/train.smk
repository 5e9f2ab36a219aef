rule train:
    """Train one model, on a GPU where there is one."""
    input:
        ancient(driver.inputs("train")),
    output:
        "results/store/train/{key}/provenance.json",
    log:
        "results/store/train/{key}/train.log",
    threads: driver.threads("train")
    resources:
        **driver.resources("train"),
    params:
        command=driver.job("train"),
        label=driver.label("train"),
    message:
        "{params.label}"
    shell:
        "{params.command} 2>&1 | tee -a {log}"


rule gpu_environment:
    """Build envs/cuda.yaml here, where there is a network."""
    output:
        touch("results/store/runs/{run}/gpu-environment"),
    retries: 0
    localrule: True
    params:
        command=lambda wildcards: driver.gpu_environment_command(),
    shell:
        "{params.command}"
