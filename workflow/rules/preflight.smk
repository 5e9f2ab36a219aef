MPI_TRIAL = driver.granted(Request(ranks=2, minutes=10, memory_mb=2000))
GPU_TRIAL = driver.granted(Request(gpu=True, minutes=10))


rule preflight:
    """Try MPI and the GPU in tiny jobs."""
    input:
        driver.folder / "mpi.txt",
        [driver.folder / "gpu.txt"] if GPU_TRIAL.gpu else [],
    localrule: True
    shell:
        "cat {input}"


rule preflight_mpi:
    output:
        "results/store/runs/{run}/mpi.txt",
    log:
        "results/store/runs/{run}/mpi.log",
    retries: 0
    resources:
        **driver.resources(MPI_TRIAL),
        nodes=driver.site.preflight_nodes if driver.site else 1,
    params:
        command=lambda wildcards: driver.command(["preflight", "mpi"], MPI_TRIAL),
    shell:
        "{params.command} 2>&1 >{output} | tee {log}"


rule preflight_gpu:
    input:
        driver.environment(GPU_TRIAL),
    output:
        "results/store/runs/{run}/gpu.txt",
    log:
        "results/store/runs/{run}/gpu.log",
    retries: 0
    resources:
        **driver.resources(GPU_TRIAL),
    params:
        command=lambda wildcards: driver.command(["preflight", "gpu"], GPU_TRIAL),
    shell:
        "{params.command} 2>&1 >{output} | tee {log}"
