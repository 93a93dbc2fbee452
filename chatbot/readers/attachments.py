"""What the user typed, with their files, URLs and piped text, becomes one message."""

import base64
import codecs
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chatbot import limits
from chatbot.background import in_thread
from chatbot.decoding import Notify
from chatbot.errors import ChatbotError
from chatbot.readers.formats import read_bytes, whole_text
from chatbot.settings import Settings
from chatbot.text import is_url, storable

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".gif", ".webp")
IMAGE_START = re.compile(rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|.{8}WEBPVP8")
# Anthropic takes 5 MB in base64, and 8,000 pixels. Every provider shrinks a photo anyway.
SENT_BYTES, SENT_SIDE, SHRUNK_SIDE = 3_700_000, 8_000, 2_048


@dataclass(frozen=True)
class Attachment:
    name: str
    text: str = ""
    image: dict[str, str] | None = None


async def attach(source: str, settings: Settings) -> Attachment:
    if is_url(source):
        from chatbot.readers.pages import as_file, fetch

        page = await fetch(source, settings)
        if IMAGE_START.match(page.data):
            return _image(source, page.data)
        return Attachment(source, await in_thread(whole_text, *as_file(page)))
    path = Path(source).expanduser()
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return _image(source, read_bytes(path, limits.IMAGE_BYTES))
    return Attachment(source, await in_thread(whole_text, read_bytes(path), source))


def piped_attachments(data: bytes, notify: Notify) -> list[Attachment]:
    if IMAGE_START.match(data):
        limits.check_size("The piped image", len(data), limits.IMAGE_BYTES)
        return [_image("stdin", data)]
    if not data.removeprefix(codecs.BOM_UTF8).strip():
        return []
    return [Attachment("stdin", whole_text(data, "The piped input", notify))]


def user_message(text: str, attachments: Sequence[Attachment] = ()) -> dict[str, Any]:
    # An attachment that closed its own tag could pass what follows off as the user's words.
    parts = []
    for attachment in attachments:
        if not attachment.image:
            inner = attachment.text.replace("\n</attachment>", "\n </attachment>")
            parts.append(f'<attachment name="{attachment.name}">\n{inner}\n</attachment>')
    content = storable("\n\n".join([*parts, text] if text else parts))
    limits.check_size("The message", len(content.encode()), limits.MESSAGE_BYTES)
    record: dict[str, Any] = {"role": "user", "content": content}
    if parts:
        record["typed"] = storable(text)
    if images := [a.image for a in attachments if a.image]:
        record["images"] = images
    return record


def attached(content: str) -> list[tuple[str, str]]:
    """The (name, text) of each attachment in a message that `user_message` made."""
    return re.findall(r'(?ms)^<attachment name="([^\n]*)">\n(.*?)\n</attachment>', content)


def _image(name: str, data: bytes) -> Attachment:
    """Providers refuse an image whose type is not that of its bytes, as after a renaming."""
    from PIL import Image, ImageOps

    try:
        image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"])
        kind = image.format
        if len(data) > SENT_BYTES or max(image.size) > SENT_SIDE:
            image.thumbnail((SHRUNK_SIDE, SHRUNK_SIDE))
            upright = ImageOps.exif_transpose(image).convert("RGBA")
            flat = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
            smaller, kind = io.BytesIO(), "JPEG"
            flat.convert("RGB").save(smaller, kind, quality=80)
            data = smaller.getvalue()
    except (OSError, Image.DecompressionBombError) as error:
        message = f"{name} is not a PNG, JPEG, GIF or WebP image of a usual size."
        raise ChatbotError(message) from error
    media_type = f"image/{str(kind).replace('MPO', 'JPEG').lower()}"
    encoded = base64.b64encode(data).decode()
    return Attachment(name, image={"mime_type": media_type, "base64": encoded})
