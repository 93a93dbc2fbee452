"""A provider's exception becomes one line with its cause and a remedy."""

import re

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError

from chatbot.errors import ChatbotError, TooLong, cause
from chatbot.models.choice import PROVIDERS, Choice

_OVERFLOW = re.compile(
    r"exceed\w*[ _](the )?(available |maximum )?context|maximum (context|model) length"
    r"|context[ _]length[ _]exceeded|prompt is too long|context size has been exceeded",
    re.IGNORECASE,
)


class Refused(ChatbotError):
    """The server rejected the request itself, so a plainer one may work."""


def explain(error: Exception, choice: Choice) -> ChatbotError:
    if isinstance(error, ChatbotError):
        return error
    where, said, kind = choice.place, _server_message(error), type(error).__name__
    status = getattr(error, "status_code", None) or 0
    known = PROVIDERS.get(choice.provider)
    if isinstance(error, ContextOverflowError) or _OVERFLOW.search(str(error)):
        return TooLong(f"The request is too long for {choice.name}: {said}.")
    if isinstance(error, IncompleteStreamError):
        return ChatbotError(f"The reply was cut off: {where} ended it early. Try again.")
    if status in (401, 403):
        setting = known.key if known else "the provider's key"
        sent = "refused the key" if choice.key or not known else "wants a key, and none was sent"
        return ChatbotError(f"{where} {sent} ({status}: {said}). Check {setting}.")
    if status == 404:
        remedy = f"Run `ollama pull {choice.model}`" if choice.provider == "ollama" else None
        remedy = remedy or "Check the address, or name another model with -m"
        return ChatbotError(f"{where} has no model {choice.model} (404: {said}). {remedy}.")
    if status == 429:
        return ChatbotError(
            f"{where} is rate-limiting you, or your quota is spent (429: {said}). Try again later."
        )
    if 400 <= status < 500 or re.search(r"--jinja|not supported", said):
        return Refused(f"{where} rejected the request ({status}: {said}).")
    if status >= 500:
        return ChatbotError(f"{where} failed ({status}: {said}). Try again later.")
    if "Timeout" in kind:
        return ChatbotError(f"{where} stopped answering. Try again, or raise CHATBOT_TIMEOUT.")
    if "Connect" in kind:
        return ChatbotError(f"Cannot connect to {where}. Check the network and that it is running.")
    return ChatbotError(f"The reply from {where} broke off ({said}). Try again.")


def _server_message(error: Exception) -> str:
    body = getattr(error, "body", None)
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    return cause(Exception(body) if body else error).rstrip(".")
