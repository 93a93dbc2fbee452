"""What a research run knows."""

import operator
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from langchain_core.messages import AnyMessage
from langgraph.graph import add_messages

Update = dict[str, Any]
ReviewMode = Literal["autonomous", "review_before_writing", "review_at_each_stage"]
GAP = "[…]"  # where a source's text leaves out part of the page


class Source(TypedDict):
    url: str
    title: str
    text: str  # the page's passages that bear on the topic, word for word
    query: str
    private: NotRequired[bool]  # from the user's library


class Claim(TypedDict):
    text: str
    url: str
    quote: str
    context: NotRequired[str]  # the sentences before the quote
    heading: NotRequired[str]
    passed: NotRequired[bool]
    repaired: NotRequired[bool]


class Verdict(TypedDict):
    text: str
    problem: str | None


class Assignment(TypedDict):
    topic: str
    review_mode: NotRequired[ReviewMode]
    max_iterations: NotRequired[int]
    library: NotRequired[bool]


class Research(Assignment, total=False):
    current_phase: str
    iteration: int
    planned_queries: list[str]
    used_queries: Annotated[list[str], operator.add]
    tried_urls: Annotated[list[str], operator.add]
    failures: Annotated[list[str], operator.add]
    sources: Annotated[list[Source], operator.add]
    analysed: int  # how many of the sources have been analysed
    findings: list[Claim]
    found_new: bool
    feedback: Annotated[list[str], operator.add]  # the reasons for rejections
    title: str
    outline: list[Claim]
    claims: list[Claim]
    gaps: list[str]
    removed: int
    fixes: int
    fact_check_results: list[Verdict]
    article: str
    report: dict[str, Any]
    messages: Annotated[list[AnyMessage], add_messages]
