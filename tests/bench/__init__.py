"""Measures the daemon beside the servers' own tools, and checks that the work was done."""
