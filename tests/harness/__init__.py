"""Runs stoker against real servers on loopback and judges it from outside. Shares no code with the daemon."""
