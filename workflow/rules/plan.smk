# Results live under results/store/STAGE/KEY/, and a key hashes all that its result depends on.
# So a result that exists is current: inputs are ancient(), and file times decide nothing.
import sys

from rvefactory.errors import UserError
from rvefactory.plan.driver import Driver, Request


def or_exit(step, *arguments):
    try:
        return step(*arguments)
    except (UserError, OSError) as error:
        sys.exit(f"rvefactory: {error}")


driver = or_exit(Driver, workflow)


wildcard_constraints:
    key="[0-9a-f]+",


onstart:
    or_exit(driver.start, list(workflow.dag.needrun_jobs()))


onerror:
    or_exit(driver.publish)


rule again:
    """Comes before each stored result that is damaged, or was made from a damaged one."""
    output:
        temp(touch("results/store/runs/{run}/again")),
    localrule: True
