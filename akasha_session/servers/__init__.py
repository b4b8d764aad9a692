"""The MCP server, the HTTP route and the page."""
