"""The examinations behind `wavetool doctor` and `wavetool selftest`."""
