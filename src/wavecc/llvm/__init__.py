"""The only code that calls libLLVM. It runs in worker processes alone."""
