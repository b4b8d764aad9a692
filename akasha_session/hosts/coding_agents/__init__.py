"""Claude Code and Codex. Each starts one MCP server of ours, which serves the tools and hears the hooks."""
