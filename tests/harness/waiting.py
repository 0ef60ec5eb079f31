"""Barriers."""
import time

TIMEOUT = 40
POLL = 0.02


def wait_until(condition, what, timeout=TIMEOUT, poll=POLL):
    """Returns the condition's first true result. `what` is text, or a function giving it on a timeout."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout} s for {what() if callable(what) else what}")
        time.sleep(poll)
    return result


def holds_for(seconds, condition, what):
    """Shows that something does not happen, which no barrier can."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition(), f"no longer true: {what}"
        time.sleep(POLL)
