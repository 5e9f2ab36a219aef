"""One function for each stage of the workflow. They join the other packages."""
