rule report:
    """Write one self-contained page about all studies."""
    input:
        ancient(driver.inputs("report")),
    output:
        "results/store/report/{key}/provenance.json",
    log:
        "results/store/report/{key}/report.log",
    retries: 0
    localrule: True
    params:
        command=driver.job("report", on_node=False),
        label=driver.label("report"),
    message:
        "{params.label}"
    shell:
        "{params.command} 2>&1 | tee -a {log}"


rule publish:
    """Point results/STUDY/ at the stored results of the current config."""
    input:
        ancient(driver.published_inputs),
    output:
        temp(touch("results/store/runs/{run}/published/{name}")),
    retries: 0
    localrule: True
    params:
        command=lambda wildcards: driver.command(["publish", *wildcards], Request(), False),
    message:
        "link results"
    shell:
        "{params.command}"
