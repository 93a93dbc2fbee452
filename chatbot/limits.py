"""The largest inputs that are accepted. docs/privacy.md lists them for users."""

from chatbot.errors import ChatbotError

MB = 1_000_000
MESSAGE_BYTES = 8 * MB
IMAGE_BYTES = 20 * MB
FILE_BYTES = 100 * MB
TEXT_BYTES = 20 * MB
UNPACKED_BYTES = 50 * MB  # of an office file or a book, without its pictures
PAGE_BYTES = 10 * MB
IMPORT_BYTES = 100 * MB
EXPORT_BYTES = 2_000 * MB  # another program's, unpacked
PAGE_SECONDS = 20
SEARCH_SECONDS = 15


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise ChatbotError(f"{what} is larger than the limit of {limit // MB} MB.")
