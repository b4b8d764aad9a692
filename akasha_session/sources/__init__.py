"""Sources: each finds one host's logs, and turns them into neutral events."""
