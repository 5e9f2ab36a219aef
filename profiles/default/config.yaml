# Snakemake reads this on every run in this folder.
rerun-triggers: mtime # keys decide what reruns; Snakemake's other triggers would add to them
ignore-incomplete: true # every result appears by an atomic rename
nolock: true # rvefactory's own lock needs no --unlock after a kill
keep-going: true
scheduler: greedy
