"""A saved mail: who wrote it to whom, and what it says."""

import email
import email.policy
from typing import Any

from chatbot.decoding import Notify, as_utf_8, decode
from chatbot.readers.markup import all_text, unread, with_shifts

PACKING = "Content-Transfer-Encoding"


def read_mail(data: bytes, name: str, notify: Notify) -> str:
    mail = email.message_from_bytes(data, policy=email.policy.default)
    lines = [f"{key}: {mail[key]}" for key in ("Subject", "From", "To", "Cc", "Date") if mail[key]]
    for body in _bodies(mail):
        if packing := body[PACKING]:  # with a space after its name, it would stay packed
            body.replace_header(PACKING, packing.strip())
        saved = as_utf_8(body.get_payload(decode=True), body.get_content_charset())
        text = decode(saved, name, notify)
        lines += ["", all_text(with_shifts(text)) if _is_html(body) else text]
    for part in mail.walk():
        if part.get_filename() or part.is_attachment() or part.get_content_maintype() == "message":
            lines.append(unread(f"the attachment {part.get_filename() or part.get_content_type()}"))
    return "\n".join(lines)


def _bodies(part: Any) -> list[Any]:
    """The texts that a mail program shows, one below the other."""
    if part.get_filename() or part.is_attachment():
        return []
    if part.get_content_maintype() != "multipart":
        return [part] if part.get_content_type() in ("text/plain", "text/html") else []
    inner = [bodies for bodies in map(_bodies, part.iter_parts()) if bodies]
    if part.get_content_subtype() in ("alternative", "related"):
        # The plain copy of a formatted mail has lost its tables and superscripts.
        return max(inner, key=lambda bodies: any(map(_is_html, bodies)), default=[])
    return [body for bodies in inner for body in bodies]


def _is_html(body: Any) -> bool:
    return bool(body.get_content_subtype() == "html")
