"""`support --serve-mcp`: the two order tools for another program's agent."""

import asyncio
from collections.abc import Callable

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError

from chatbot.engine.session import Session
from chatbot.errors import ChatbotError, Paused
from chatbot.storage.threads import Record, Threads
from chatbot.support.order_book import Orders
from chatbot.support.tools import order_status


async def serve(new_session: Callable[[], Session], threads: Threads) -> None:
    server, one_at_a_time = FastMCP("support"), asyncio.Lock()

    @server.tool
    def get_order_status(order_id: str) -> str:
        """An order's status, what was paid for it, and what has been refunded."""
        try:
            return order_status(Orders(threads.database), order_id)
        except ChatbotError as error:
            raise ToolError(str(error)) from error

    @server.tool
    async def issue_refund(order_id: str, amount: float | None = None) -> str:
        """Ask for a refund, which a reviewer must approve. With no amount, all that is left."""
        call = {
            "id": "mcp",
            "name": "issue_refund",
            "args": {"order_id": order_id, "amount": amount},
        }
        records: list[Record] = [
            {"role": "user", "content": f"An MCP client asks for a refund on {order_id}."},
            {"role": "assistant", "content": "", "tool_calls": [call]},
        ]
        async with one_at_a_time:
            session = new_session()
            try:
                session.open("support:refund")
                threads.append(session.thread, records)
                session.remember_settings()
                run = await session.run()
                await run.advance(run.stored_state())
            except Paused:
                return (
                    "Not paid yet: the refund waits for a reviewer's approval as "
                    f"{session.thread.name}."
                )
            finally:
                await session.close()
        raise ToolError(threads.messages(session.thread)[-1]["content"])

    await server.run_stdio_async(show_banner=False, log_level="ERROR")
