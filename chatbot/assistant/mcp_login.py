"""Logging in to an MCP server with OAuth. It begins only when a server refuses a request."""

import asyncio
import hashlib
import sys
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastmcp.client.auth.oauth import ClientNotFoundError, OAuth
from key_value.aio.stores.base import BaseStore, ManagedEntry

from chatbot import background
from chatbot.errors import ChatbotError
from chatbot.json_file import JsonFile
from chatbot.transport import async_client

LOGIN_SECONDS = 240


class _Files(BaseStore):
    """The library's own file store fails once its folder is moved or a file is damaged."""

    def __init__(self, folder: Path) -> None:
        super().__init__(stable_api=True)
        self._folder = folder

    def _file(self, collection: str, key: str) -> JsonFile:
        name = hashlib.sha256(f"{collection} {key}".encode()).hexdigest()
        return JsonFile(self._folder / name, precious=False)

    async def _get_managed_entry(self, *, collection: str, key: str) -> ManagedEntry | None:
        value = self._file(collection, key).read()
        return ManagedEntry(value=value) if value else None

    async def _put_managed_entry(
        self, *, collection: str, key: str, managed_entry: ManagedEntry
    ) -> None:
        with self._file(collection, key).changing() as value:
            value.clear()
            value.update(managed_entry.value)

    async def _delete_managed_entry(self, *, collection: str, key: str) -> bool:
        self._file(collection, key).path.unlink(missing_ok=True)
        return True


class Login(OAuth):
    def __init__(
        self, url: str, client: dict[str, Any], folder: Path, announce: Callable[[str], None]
    ) -> None:
        """`client` is Cursor's `auth`, for a server at which a client cannot register itself."""
        super().__init__(
            url,
            client_name="chatbot",
            client_id=client.get("CLIENT_ID"),
            client_secret=client.get("CLIENT_SECRET"),
            scopes=client.get("scopes"),
            token_storage=_Files(folder),
            callback_timeout=LOGIN_SECONDS,
            httpx_client_factory=async_client,  # type: ignore[arg-type]
        )
        self._announce = announce
        if scopes := client.get("scopes"):  # or it would ask for all that the server offers
            self._select_scopes_callback = lambda offered: asyncio.sleep(0, list(scopes))

    async def redirect_handler(self, authorization_url: str) -> None:
        """fastmcp's own shows no address, and holds up the event loop while a browser runs."""
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise ChatbotError("it wants a login. Start the chat in a terminal once to log in.")
        async with async_client(follow_redirects=False) as http:
            if (await http.get(authorization_url)).status_code == 400:
                raise ClientNotFoundError("it does not know this client")  # fastmcp registers anew
        self._announce(authorization_url)
        # The server that the browser comes back to starts only after this returns.
        asyncio.get_running_loop().call_later(
            0.3, background.start, webbrowser.open, authorization_url
        )
