"""Saying what a compiler made."""
