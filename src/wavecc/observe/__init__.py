"""Seeing what a run of clang's front end depends on, from inside its process."""
