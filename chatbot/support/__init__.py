"""Everything of the shop: its agent, its tools, the order book and its file, the MCP server."""
