"""The comparison of our device code with that of another compiler."""
