"""Lasting facts about the user, and searching past conversations."""

import re

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langgraph.func import task

from chatbot.background import in_thread
from chatbot.errors import ChatbotError
from chatbot.events import Status, report
from chatbot.storage.facts import Facts
from chatbot.storage.picking import nearest
from chatbot.storage.recall import Recall
from chatbot.storage.terms import term_stems
from chatbot.text import sentences
from chatbot.tools.calls import Call, require_approval, traits


def own_words(fact: str, said: str) -> str:
    """The user's own sentence for a fact, so that no page or file can plant one."""
    wanted = term_stems(fact) - {"user"}
    best = max(sentences(said), key=lambda s: len(wanted & term_stems(s)), default="")
    if not wanted or len(wanted & term_stems(best)) < len(wanted) * 0.6:
        raise ChatbotError("That is not in the user's own message. Quote their words.")
    # A piece from the middle of a clause could leave out a "not".
    clause = re.search(
        rf"(?i)(?:^|[,:;] |\b(?:that|and|but) )({re.escape(fact.rstrip('.'))})", best
    )
    return clause[1] if clause else best


def memory_tools(facts: Facts, recall: Recall, audience: str) -> list[BaseTool]:
    @traits(status="", quiet=True, takes_words=True, needs_context=("replaces", "more_to_say"))
    @tool
    async def remember_fact(
        fact: str, config: RunnableConfig, replaces: int | None = None, more_to_say: bool = False
    ) -> str:
        """Keep a lasting fact that the user has just stated about themselves. Quote their own
        words, and call it once for each. Not for small talk, moods or tasks. `replaces` is the
        number of a known fact that is no longer true. Answer the user in the same reply, or else
        set `more_to_say`."""
        fact = own_words(fact, Call.of(config).said)
        report(Status(await in_thread(facts.add, fact, audience, replaces)))
        return "Remembered."

    @task
    async def fact_to_forget(wanted: str) -> int:
        """A task's result is checkpointed, so what is erased is what the user was shown."""
        try:
            return facts.match(wanted, audience).id
        except ChatbotError:  # a guess will do, since the user is asked
            known = {fact.text: fact.id for fact in facts.all(audience)}
            if best := nearest(list(known), wanted, least=0.5):
                return known[best[0]]
            raise

    @traits(status="", confirm=False, transient=True, verbatim=True, takes_words=True)
    @tool
    async def forget_fact(fact: str) -> str:
        """Erase a remembered fact when the user asks you to. Give its number; they confirm it."""
        known = await in_thread(facts.match, str(await fact_to_forget(fact)), audience)
        require_approval("forget_fact", {"fact": known.text})
        report(Status(await in_thread(facts.forget, known)))
        return "I have forgotten that."

    @traits(status="searching past conversations: {query}", transient=True, takes_words=True)
    @tool(response_format="content_and_artifact")
    async def search_threads(query: str) -> tuple[str, list[str]]:
        """Search earlier conversations with the user, and the summarised part of this one."""
        hits = await in_thread(recall.for_model, query, audience)
        text = "\n\n".join(
            f"[{hit.citation}] {hit.updated} {hit.title}".rstrip() + f"\n{hit.text}" for hit in hits
        )
        return text or "Nothing relevant was found.", [hit.citation for hit in hits]

    return [remember_fact, forget_fact, search_threads]
