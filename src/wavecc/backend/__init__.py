"""From device bitcode to an object, through libLLVM."""
