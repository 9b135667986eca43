"""A drop-in HIP compiler on clang and LLVM."""

__version__ = "0.1.0"
