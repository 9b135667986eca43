"""The planner turns a request into a plan."""
