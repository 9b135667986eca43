#!/bin/sh
# Runs the programs beside it on an NVIDIA GPU. It needs only the driver.
cd "$(dirname "$0")" || exit 2
if ! said=$(./selftest-clang 2>&1); then
  echo "error: plain clang's build does not pass, so there is no NVIDIA GPU that works: $said" >&2
  exit 2
fi
nvidia-smi --query-gpu=name,driver_version --format=csv,noheader 2>/dev/null
status=0
for program in selftest-* timing-*; do
  said=$("./$program" 2>&1) || { status=1; said="FAILED: $said"; }
  printf '%-22s%s\n' "$program" "$said"
done
exit "$status"
