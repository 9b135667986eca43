"""Finding and installing LLVM and the ROCm SDK."""
