"""Processors, target IDs and the GPUs of this machine."""
