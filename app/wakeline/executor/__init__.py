"""`wakeline mcp serve`: one workspace's file and command tools, for a wakeline or any MCP client elsewhere."""
