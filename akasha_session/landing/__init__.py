"""Carry session logs between machines in a git repository."""
