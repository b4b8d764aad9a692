"""Claude Code as a source: where its logs are, and what their rows mean."""
