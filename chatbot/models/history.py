"""Any list of messages becomes a history that every provider accepts and that fits the context."""

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from chatbot.models.messages import turn_start
from chatbot.models.tokens import clip, text_tokens, tokens

NO_ANSWER = "(interrupted)"
NO_RESULT = "This call has no result: it was declined or interrupted."
SHORTEST_RESULT = 200


def valid_history(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Every call is followed by exactly one result, and no message is empty."""
    history: list[BaseMessage] = []
    waiting: list[str] = []

    def close_calls() -> None:
        history.extend(ToolMessage(NO_RESULT, tool_call_id=i, status="error") for i in waiting)
        waiting.clear()

    for message in messages:
        if isinstance(message, ToolMessage):
            if message.tool_call_id in waiting:
                waiting.remove(message.tool_call_id)
                history.append(message)
            continue
        close_calls()
        if isinstance(message, AIMessage) and message.tool_calls:
            waiting += [str(call["id"]) for call in message.tool_calls]
        elif isinstance(message.content, str) and not message.content.strip():
            continue
        if history and isinstance(message, HumanMessage) and not isinstance(history[-1], AIMessage):
            history.append(AIMessage(NO_ANSWER))  # some models' templates insist on taking turns
        if history or isinstance(message, HumanMessage):
            history.append(message)
        else:
            waiting.clear()
    close_calls()
    return history


def keep_from(messages: Sequence[BaseMessage], most: float) -> int:
    """Where the last whole turns that fit in `most` tokens begin. The latest always stays."""
    start, size = turn_start(messages), 0
    for at in range(len(messages) - 1, -1, -1):
        size += tokens([messages[at]])
        if size > most:
            return start
        if isinstance(messages[at], HumanMessage):
            start = at
    return 0


def trim(messages: Sequence[BaseMessage], most: float) -> list[BaseMessage]:
    """The last turns that fit. When one alone is too long, its oldest tool results give way."""
    start = size = 0
    for at, message in enumerate(messages):
        # Replayed from the beginning, so the cut falls in the same place turn after turn.
        size += tokens([message])
        if size > most:
            start += keep_from(messages[start : at + 1], most / 2)
            size = tokens(messages[start : at + 1])
    kept = list(messages[start:])
    for at, message in enumerate(kept):
        if size > most and isinstance(message, ToolMessage):
            before = text_tokens(message.text)
            text = clip(message.text, int(max(SHORTEST_RESULT, before - (size - most) - 20)))
            size -= before - text_tokens(text)
            kept[at] = message.model_copy(update={"content": text})
    return kept
