"""What the command line does outside the workflow."""
