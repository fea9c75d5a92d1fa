"""Tools that MCP servers run. The `mcp` package is slow to import, so only `connection` and `oauth` do."""
