"""Processes, their limits and their files. Nothing here knows about compiling."""
