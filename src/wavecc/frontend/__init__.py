"""What we know about clang's cc1: its flags, its output and its precompiled headers."""
