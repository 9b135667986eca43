"""The driver is where a compile starts: it chooses a toolchain, plans, and builds."""
