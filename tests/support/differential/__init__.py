"""Seeded programs that are edited, and compared with plain clang after each edit.

A feature writes one `Part` of a program, the generator joins a few parts into `Program`s, one for
each edit, and a trial builds those in turn.
"""
