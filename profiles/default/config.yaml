# Snakemake reads this on every run in this folder, and it overrides any other profile.
__use_yte__: true
__definitions__:
  - import os, sys
rerun-triggers: mtime # keys decide what reruns; Snakemake's other triggers would add to them
ignore-incomplete: true # every result appears by an atomic rename
nolock: true # rvefactory's own lock needs no --unlock after a kill
keep-going: true
scheduler: greedy
# On a cluster, this would cap the submitted jobs at the login node's cores.
?if not os.getenv("SNAKEMAKE_PROFILE") and not any(word.startswith("--profile") for word in sys.argv):
  cores: all
