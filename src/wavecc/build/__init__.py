"""Running a plan: processes, the cache and output files."""
