rule evaluate:
    """Run one model on every test split."""
    input:
        ancient(driver.inputs("evaluate")),
    output:
        "results/store/evaluate/{key}/provenance.json",
    log:
        "results/store/evaluate/{key}/evaluate.log",
    threads: driver.threads("evaluate")
    resources:
        **driver.resources("evaluate"),
    params:
        command=driver.job("evaluate"),
        label=driver.label("evaluate"),
    message:
        "{params.label}"
    shell:
        "{params.command} 2>&1 | tee -a {log}"


rule metrics:
    """Collect the metrics of a study's models in one file."""
    input:
        ancient(driver.inputs("metrics")),
    output:
        "results/store/metrics/{key}/provenance.json",
    log:
        "results/store/metrics/{key}/metrics.log",
    retries: 0
    localrule: True
    params:
        command=driver.job("metrics", on_node=False),
        label=driver.label("metrics"),
    message:
        "{params.label}"
    shell:
        "{params.command} 2>&1 | tee -a {log}"
