"""The commands of wavetool, one module each, and the arguments and output that they share."""
