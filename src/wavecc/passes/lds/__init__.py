"""Giving each LDS variable an address that is right for every kernel that reaches it."""
