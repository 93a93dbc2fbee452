"""A provider's exception becomes one line with its cause and a remedy."""

import re

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError

from chatbot.errors import ChatbotError, TooLong, cause
from chatbot.models.choice import PROVIDERS, Choice

LONGEST_WAIT = 60
_OVERFLOW = re.compile(
    r"exceed\w*[ _](the )?(available |maximum )?context|maximum (context|model) length"
    r"|context[ _]length[ _](exceeded|of only)|prompt is too long|context size has been exceeded"
    r"|input token count.{0,20}exceeds",
    re.IGNORECASE,
)
# llama.cpp says these with status 500, and OpenRouter with 404.
_UNSUPPORTED = re.compile(r"--jinja|not supported|No endpoints found that support")
_NO_TOOLS = re.compile(r"(not |un|that )support.{0,22}tool|--jinja|enable-auto-tool-choice")


class Refused(ChatbotError):
    """The server rejected the request itself, so a plainer one may work."""


class NoTools(Refused):
    """The model cannot call tools."""


class Withheld(ChatbotError):
    """The model, or the provider's filter, would not answer."""


class Temporary(ChatbotError):
    """The same request may work after a wait."""

    wait: float | None = None


def explain(error: Exception, choice: Choice) -> ChatbotError:
    if isinstance(error, ChatbotError):
        return error
    where, reason, kind = choice.place, _server_message(error), type(error).__name__
    status = getattr(error, "status_code", None) or 0
    known = PROVIDERS.get(choice.provider)
    if isinstance(error, ContextOverflowError) or status == 413 or _OVERFLOW.search(str(error)):
        return TooLong(f"The request is too long for {choice.name}: {reason}.")
    if isinstance(error, IncompleteStreamError):
        return Temporary(f"The reply was cut off: {where} ended it early. Try again.")
    if status in (401, 403):
        setting = known.key if known else "the provider's key"
        sent = "refused the key" if choice.key or not known else "wants a key, and none was sent"
        return ChatbotError(f"{where} {sent} ({status}: {reason}). Check {setting}.")
    if _UNSUPPORTED.search(reason) or (400 <= status < 500 and status not in (404, 408, 429)):
        refusal = NoTools if _NO_TOOLS.search(reason) else Refused
        return refusal(f"{where} rejected the request ({status}: {reason}).")
    if status == 404:
        remedy = f"Run `ollama pull {choice.model}`" if choice.provider == "ollama" else None
        remedy = remedy or "Check the address, or name another model with -m"
        return ChatbotError(f"{where} has no model {choice.model} (404: {reason}). {remedy}.")
    if status >= 400:
        how = "is rate-limiting you, or your quota is spent" if status == 429 else "failed"
        return _after_a_wait(f"{where} {how} ({status}: {reason}).", error)
    if choice.provider == "local":
        return Temporary(f"The embedded model has stopped ({reason}). Is the memory full?")
    if "Timeout" in kind:
        return ChatbotError(f"{where} stopped answering. Try again, or raise CHATBOT_TIMEOUT.")
    if "Connect" in kind:
        return Temporary(f"Cannot connect to {where}. Check the network and that it is running.")
    return Temporary(f"The reply from {where} broke off ({reason}). Try again.")


def _after_a_wait(message: str, error: Exception) -> ChatbotError:
    asked = getattr(getattr(error, "response", None), "headers", {}).get("retry-after", "")
    wait = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else None
    if wait and wait > LONGEST_WAIT:
        return ChatbotError(f"{message} Try again in {wait:.0f} s.")
    failure = Temporary(f"{message} Try again later.")
    failure.wait = wait
    return failure


def _server_message(error: Exception) -> str:
    body = getattr(error, "body", None) or getattr(error, "error", None)
    while isinstance(body, dict):
        body = body.get("error") or body.get("message")
    return cause(Exception(body) if body else error).rstrip(".")
