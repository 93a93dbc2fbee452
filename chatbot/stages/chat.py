"""The daily assistant: the graph of `memory`, with the document library as one more tool.

The user's own tools and MCP servers need nothing here: they arrive in `services.own_tools`.
"""

from chatbot.nodes.services import Services
from chatbot.stages import Graph, memory
from chatbot.tools.documents import documents_tool


def build(services: Services) -> Graph:
    library = services.library
    return memory.build(services, [] if library.is_empty() else [documents_tool(library)])
