"""Tools that MCP servers run.

The `mcp` package is slow to import. Only `connection`, its transports and `oauth` import it, and `servers` loads those
when the first server starts.
"""
