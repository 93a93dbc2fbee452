"""A saved mail: who wrote it to whom, and what it says."""

import email
import email.policy

from chatbot.decoding import Notify, decode
from chatbot.readers.markup import all_text, unread, with_shifts

PACKING = "Content-Transfer-Encoding"


def read_mail(data: bytes, name: str, notify: Notify) -> str:
    mail = email.message_from_bytes(data, policy=email.policy.default)
    lines = [f"{key}: {mail[key]}" for key in ("Subject", "From", "To", "Cc", "Date") if mail[key]]
    # The plain copy of a formatted mail has lost its tables and superscripts.
    if (body := mail.get_body(("html", "plain"))) is not None:
        if packing := body[PACKING]:  # with a space after its name, it would stay packed
            body.replace_header(PACKING, packing.strip())
        saved = body.get_payload(decode=True)
        assert isinstance(saved, bytes)
        text = body.get_content() if body.get_content_charset() else decode(saved, name, notify)
        is_html = body.get_content_subtype() == "html"
        lines += ["", all_text(with_shifts(text)) if is_html else text.replace("\r\n", "\n")]
    for part in mail.walk():
        if part.get_filename() or part.is_attachment() or part.get_content_maintype() == "message":
            lines.append(unread(f"the attachment {part.get_filename() or part.get_content_type()}"))
    return "\n".join(lines)
