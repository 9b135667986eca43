"""The commands of wavetool, one module each."""
