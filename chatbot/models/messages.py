"""What both the nodes and the embedded model read from a message."""

from langchain_core.messages import BaseMessage


def said(message: BaseMessage) -> str:
    """The user's own words in a message, without what was attached or piped in."""
    return str(message.response_metadata.get("typed", message.text))
