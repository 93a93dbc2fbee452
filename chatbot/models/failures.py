"""A provider's exception becomes one line with its cause and a remedy."""

import json
import re
from contextlib import suppress
from typing import Any

from langchain_core.exceptions import ContextOverflowError, IncompleteStreamError

from chatbot import network
from chatbot.errors import ChatbotError, TooLong, cause
from chatbot.models.choice import Choice
from chatbot.models.services import key_setting
from chatbot.text import URL

LONGEST_WAIT = 60
# Every server has its own words for a request that is too long, but all name a thing and an excess.
_REQUEST = re.compile(
    r"(?i)context|prompt|\binputs?\b(?! should|[.\[])|\bmessages\b(?![.\['])"
    r"|too many tokens|token limit"
)
_EXCESS = re.compile(
    r"(?i)exceed|too (long|large|many)|maximum|(greater|longer|larger) than|must be <=|reduce"
    r"|overflow|length of only|does not fit"
)
# llama.cpp says these with status 500, and OpenRouter with 404.
_UNSUPPORTED = re.compile(r"(?i)--jinja|(not|only) supported|No endpoints found that support")
_NO_TOOLS = re.compile(r"(not |un|that )support.{0,22}tool|--jinja|enable-auto-tool-choice")


class Refused(ChatbotError):
    """The server rejected the request itself, so a plainer one may work."""

    reason = ""  # in the server's words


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
    if problem := choice.url and network.problem(error, choice.url):
        return ChatbotError(problem)
    body = getattr(error, "body", None) or getattr(error, "error", None)
    where, kind = choice.place, type(error).__name__
    reason = cause(Exception(words) if (words := _words(body)) else error).rstrip(".")
    # An error within a stream has its status in the body.
    code, param = (body.get("code"), body.get("param")) if isinstance(body, dict) else (None, None)
    status = getattr(error, "status_code", None) or (code if isinstance(code, int) else 0)
    stated = f"{URL.sub('', reason)} {code or ''}"  # a link to the docs is no part of the cause
    overflow = status != 429 and _REQUEST.search(stated) and _EXCESS.search(stated)
    if (
        isinstance(error, ContextOverflowError)
        or status == 413
        or (overflow and "Timeout" not in kind and "deadline" not in stated)
    ):
        return TooLong(f"The request is too long for {choice.name}: {reason}.")
    if isinstance(error, IncompleteStreamError):
        return Temporary(f"The reply was cut off: {where} ended it early. Try again.")
    if status in (401, 403):
        was_sent = choice.key or not choice.url
        sent = "refused the key" if was_sent else "wants a key, and none was sent"
        return ChatbotError(
            f"{where} {sent} ({status}: {reason}). Check {key_setting(choice.provider)}, or run "
            f"`chatbot keys set {choice.provider}`."
        )
    if _UNSUPPORTED.search(reason) or (400 <= status < 500 and status not in (404, 408, 429)):
        kind_of_refusal = NoTools if _NO_TOOLS.search(reason) else Refused
        refusal = kind_of_refusal(f"{where} rejected the request ({status}: {reason}).")
        refusal.reason = f"{param or ''} {reason}"
        return refusal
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
    in_body = re.search(r"retryDelay\W+([\d.]+)s", str(getattr(error, "body", "")))  # Gemini's
    asked = in_body[1] if in_body else asked
    wait = float(asked) if re.fullmatch(r"\d+(\.\d+)?", asked) else None
    if wait and wait > LONGEST_WAIT:
        return ChatbotError(f"{message} Try again in {wait:.0f} s.")
    failure = Temporary(f"{message} Try again later.")
    failure.wait = wait
    return failure


def _words(body: Any) -> str:
    """The cause, wherever a server or the gateway before it has put it."""
    if isinstance(body, str):
        with suppress(ValueError):
            return _words(json.loads(body)) or body
        return body
    if isinstance(body, list):
        return "; ".join(filter(None, map(_words, body)))
    if not isinstance(body, dict):
        return ""
    if "loc" in body:  # a field that Pydantic has refused
        return f"{'.'.join(map(str, body['loc']))}: {body.get('msg')}"
    names = ("error", "errors", "message", "detail", "metadata", "raw")
    return ": ".join(dict.fromkeys(filter(None, (_words(body.get(name)) for name in names))))
