rule simulate:
    """Solve a chunk of one stream's samples, on one or many MPI ranks."""
    output:
        "results/store/simulate/{key}/{chunk}.h5",
    log:
        "results/store/simulate/{key}/{chunk}.log",
    threads: driver.threads("simulate")
    resources:
        **driver.resources("simulate"),
    params:
        command=driver.job("simulate"),
        label=driver.label("simulate"),
    message:
        "{params.label}"
    shell:
        "{params.command} 2>&1 | tee -a {log}"
