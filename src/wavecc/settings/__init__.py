"""The settings that steer code generation: what they are, and where they come from."""
