"""Codex as a source: the files of a thread, and what their rows mean."""
