"""The plain clang command for a request, and the jobs that clang would run for it."""
