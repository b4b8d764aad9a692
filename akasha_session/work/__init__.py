"""Hand a session to the next one, or to another machine."""
