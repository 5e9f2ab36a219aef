rule gather:
    """Collect a study's chunks, or its existing data, in one HDF5 file."""
    input:
        ancient(driver.inputs("gather")),
    output:
        "results/store/gather/{key}/provenance.json",
    log:
        "results/store/gather/{key}/gather.log",
    retries: 0
    localrule: True
    params:
        command=driver.job("gather", on_node=False),
        label=driver.label("gather"),
    message:
        "{params.label}"
    shell:
        "{params.command} 2>&1 | tee -a {log}"
