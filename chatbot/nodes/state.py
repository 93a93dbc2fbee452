"""What a conversation's graph knows between its steps."""

from typing import Annotated, NotRequired

from langgraph.channels import UntrackedValue
from langgraph.graph import MessagesState


class Conversation(MessagesState):
    iteration: NotRequired[int]  # turns answered in this run
    summary: NotRequired[str]  # stands for the turns that have left `messages`
    # What `retrieve` found for this turn. Untracked, so no checkpoint holds a document's text.
    passages: NotRequired[Annotated[str, UntrackedValue]]
    sources: NotRequired[Annotated[list[str], UntrackedValue]]
