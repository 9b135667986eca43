"""Saying why a kernel has the resources that it has."""
