"""From a command line to a Request, and from that to a Plan."""
