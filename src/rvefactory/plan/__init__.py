"""From a config to the jobs that it still needs. Only the driver plans."""
