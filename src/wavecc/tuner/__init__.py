"""Searching for settings that help a kernel."""
