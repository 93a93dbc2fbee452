"""`chat` runs the graph of the lesson `memory`, with every tool that the user has."""

from collections.abc import Sequence

from langchain_core.tools import BaseTool

from chatbot.assistant.own_tools import OwnTools
from chatbot.engine.resources import Program, Resources
from chatbot.stages import memory
from chatbot.stages.search import end_conversation
from chatbot.tools.calculate import calculate
from chatbot.tools.documents import documents_tool
from chatbot.tools.memory import memory_tools
from chatbot.tools.web import web_tools

SYSTEM = """\
You are a helpful assistant in a terminal. Answer briefly and directly: one solution, with no \
preamble and no offer of more help. Go into detail only when the task needs it."""


def search_tools(resources: Resources) -> list[BaseTool]:
    web = [] if resources.options.no_web else web_tools(resources.settings)
    return [*web, end_conversation]


def remembering(
    resources: Resources, tools: Sequence[BaseTool], system: str = SYSTEM, facts: bool = True
) -> Program:
    """A conversation that is compacted as it grows and, with `facts`, knows its user."""
    facts = facts and not resources.options.no_save
    if facts:
        audience = resources.model.backend.choice.audience
        tools = [*tools, *memory_tools(resources.facts, resources.recall, audience)]
    known = resources.facts_in_prompt if facts else list
    toolbox = resources.toolbox(tools, known)
    system, limit = resources.system(system, toolbox), resources.options.max_turns or 0
    graph = memory.build(resources.model, toolbox, resources.checkpointer, system, known, limit)
    return Program(graph, toolbox, system, known, limit, summarises=True)


def build(resources: Resources) -> Program:
    library = [] if resources.library.is_empty() else [documents_tool(resources.library)]
    tools = [*search_tools(resources), calculate, *library, *resources.more_tools]
    if root := resources.options.workspace:
        from chatbot.workspace.tools import workspace_tools

        tools += workspace_tools(root, resources.settings)
    program = remembering(resources, tools)
    if resources.options.offers_tools and resources.personal:
        program.late_tools = OwnTools(program.toolbox.tools, resources.settings, resources.options)
    return program
