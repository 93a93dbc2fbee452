"""The support desk's tools. The rules are in `order_book.py`, the approval is in the tool."""

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, tool
from langgraph.func import task

from chatbot.background import in_thread
from chatbot.events import Status, report
from chatbot.models.messages import quote
from chatbot.storage.library import Library
from chatbot.support.money import parse_money
from chatbot.support.order_book import Orders, Refund, written
from chatbot.tools.calls import Call, require_approval, traits
from chatbot.tools.documents import as_documents

ORDER_ID = {"order_id": "What is the order number?"}


def order_status(orders: Orders, order_id: str) -> str:
    order = orders.get(order_id)
    refunded = f" {order.money(order.refunded)} has been refunded." if order.refunded else ""
    return (
        f"Order {order.id} is {order.status}. The amount paid was "
        f"{order.money(order.paid)}.{refunded}"
    )


def _ask_reviewer(refund: Refund, *, replaces: bool = False) -> None:
    amount = written(refund["amount"], refund["currency"])
    details = {"order_id": refund["order_id"], "amount": amount}
    require_approval("issue_refund", details, replaces=replaces)


def order_tools(orders: Orders) -> list[BaseTool]:
    @traits(
        status="looking up order {order_id}",
        verbatim=True,
        quoted=ORDER_ID,
        example_calls={
            "is A-77 on its way?": {"order_id": "A-77"},
            "My parcel has not come": {"order_id": ""},
            "What did I pay for B-12": {"order_id": "B-12"},
        },
    )
    @tool
    async def get_order_status(order_id: str) -> str:
        """An order's status, what was paid for it, and what has been refunded."""
        return await in_thread(order_status, orders, order_id)

    # A tool runs again from its start after each pause, but a task's result is checkpointed. So
    # what is paid is what the reviewer was shown, and an approval is tried only once.
    @task
    async def amount_due(order_id: str, amount: float | str | None) -> Refund:
        asked = None if amount is None else parse_money(str(amount).strip(", "))
        return await in_thread(orders.check, order_id, asked)

    @task
    async def shown_in_format_1(thread_id: str, order_id: str, amount: int) -> Refund:
        return await in_thread(orders.shown_in_format_1, thread_id, order_id, amount)

    @task
    async def pay(key: str, refund: Refund) -> bool:
        if not (paid := await in_thread(orders.pay, key, refund)):
            report(Status(f"not paid: {refund['order_id']} has changed since it was shown"))
        return paid

    @task
    async def ask_again(refund: Refund) -> None:
        """In a task, since a node's later interrupts also accept the id of its first."""
        _ask_reviewer(refund, replaces=True)

    @traits(
        status="refund on order {order_id}",
        confirm=False,
        verbatim=True,
        quoted=ORDER_ID | {"amount": "How much should be refunded?"},
        example_calls={
            "Refund 40 on C-31": {"order_id": "C-31", "amount": 40},
            "D-58 came broken, pay me back": {"order_id": "D-58"},
            "I'd like to send E-9 back": {"order_id": "E-9"},
        },
    )
    @tool
    async def issue_refund(
        order_id: str, config: RunnableConfig, amount: float | str | None = None
    ) -> str:
        """Refund an order, once a reviewer approves. With no amount, all that is left of it."""
        key, refund = Call.of(config).key, await amount_due(order_id, amount)
        if isinstance(refund, int):
            refund = await shown_in_format_1(config["configurable"]["thread_id"], order_id, refund)
        if await in_thread(orders.paid_for, key) is None:
            _ask_reviewer(refund)
            while not await pay(key, refund):
                refund = await amount_due(order_id, amount)
                await ask_again(refund)
        order = await in_thread(orders.get, order_id)
        amount_paid = await in_thread(orders.paid_for, key)
        paid = order.money(amount_paid or 0)
        return f"The refund of {paid} on order {order.id} was approved and has been paid."

    return [get_order_status, issue_refund]


def policy_tool(policy: Library) -> BaseTool:
    @traits(
        status="searching the refund policy: {query}",
        transient=True,
        takes_words=True,
        example_calls={
            "Who pays the postage for returns?": {"query": "return postage"},
            "are opened items refundable": {"query": "refund opened items"},
            "Do you give store credit?": {"query": "store credit"},
        },
    )
    @tool(response_format="content_and_artifact")
    async def search_policy(query: str) -> tuple[str, list[str]]:
        """Search the shop's rules on refunds, returns, exchanges and shipping costs."""
        hits = await in_thread(policy.relevant, query, 3)
        return quote(as_documents(hits)), [hit.short_citation for hit in hits]

    return search_policy
