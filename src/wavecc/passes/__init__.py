"""Our own passes on LLVM IR. Each returns what it decided, and why."""
