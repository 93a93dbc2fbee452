"""The daily assistant: its graph, and the tools that the user brings to it."""
