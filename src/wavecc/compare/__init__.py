"""The comparison of our objects with those of another compiler."""
