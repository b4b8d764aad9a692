"""The index of session logs, and the ways to read it."""
