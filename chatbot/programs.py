"""Hands each lesson's `build` what it takes. Each imports its own stage, and no other."""

from chatbot.assistant.graph import SYSTEM, remembering, search_tools
from chatbot.engine.resources import Program, Resources
from chatbot.tools.calculate import calculate
from chatbot.tools.documents import LibraryRetriever
from chatbot.tools.web import web_tools


def gcd(resources: Resources) -> Program:
    from chatbot.stages.gcd import build

    return Program(build())


def basic(resources: Resources) -> Program:
    from chatbot.stages.basic import build

    system, limit = resources.system(SYSTEM), resources.options.max_turns or 0
    graph = build(resources.model, resources.checkpointer, system, limit)
    return Program(graph, system=system, turn_limit=limit, sends_history=False)


def history(resources: Resources) -> Program:
    from chatbot.stages.history import ITERATION_LIMIT, build

    system, limit = resources.system(SYSTEM), resources.options.max_turns
    limit = ITERATION_LIMIT if limit is None else limit
    graph = build(resources.model, resources.checkpointer, system, limit)
    return Program(graph, system=system, turn_limit=limit)


def search(resources: Resources) -> Program:
    from chatbot.stages.search import build

    toolbox = resources.toolbox(search_tools(resources))
    system, limit = resources.system(SYSTEM, toolbox), resources.options.max_turns or 0
    graph = build(resources.model, toolbox, resources.checkpointer, system, limit)
    return Program(graph, toolbox, system, turn_limit=limit)


def rag(resources: Resources) -> Program:
    from chatbot.stages import rag

    sources, model = resources.options.docs, resources.model
    library = resources.library_of(sources) if sources else resources.library
    retriever = LibraryRetriever(library=library, model=model, chosen=bool(sources))
    system, limit = resources.system(rag.SYSTEM), resources.options.max_turns or 0
    graph = rag.build(model, retriever, resources.checkpointer, system, limit)
    return Program(graph, system=system, turn_limit=limit)


def memory(resources: Resources) -> Program:
    return remembering(resources, [*search_tools(resources), calculate])


def research(resources: Resources) -> Program:
    from chatbot.stages.research import deep, gather
    from chatbot.stages.research.writing import Writing

    web = not resources.options.no_web
    one_round = gather.build(resources.settings, resources.library, web)
    writing = Writing(resources.model, resources.index.embedder)
    return Program(deep.build(writing, one_round, resources.checkpointer, web))


def quick_research(resources: Resources) -> Program:
    from chatbot.stages.research.quick import build
    from chatbot.stages.research.writing import Writing

    toolbox = resources.toolbox([] if resources.options.no_web else web_tools(resources.settings))
    writing = Writing(resources.model, resources.index.embedder)
    return Program(build(writing, toolbox, resources.checkpointer), toolbox)
