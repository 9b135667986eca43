"""Running kernels on the CPU: rewriting their IR for x86-64, and the library that they need."""
