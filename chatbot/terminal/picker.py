"""Choosing from a list that narrows as the user types."""

from collections.abc import Sequence

from prompt_toolkit import Application
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.widgets import TextArea
from rich.cells import cell_len, set_cell_size

from chatbot.terminal.prompt import LABEL, terminal
from chatbot.text import fold, printable

ROWS = 10
KEYS = "type to filter · ↑ ↓ choose · Enter open · Esc cancel"


async def pick(label: str, rows: Sequence[tuple[str, str]]) -> int | None:
    """The number of the chosen row, or None. A row is a title, and details for its right end."""
    keys, output = terminal()
    searched = [fold(" ".join(row)) for row in rows]
    field = TextArea(prompt=[(LABEL, label)], multiline=False)
    matches, at = list(range(len(rows))), 0
    details_width = max(cell_len(details) for _, details in rows)

    def narrow(_: object) -> None:
        nonlocal matches, at
        wanted = fold(field.text).split()
        matches, at = [n for n, row in enumerate(searched) if all(w in row for w in wanted)], 0

    def draw() -> StyleAndTextTuples:
        height, width = output.get_size()
        count, room = max(1, min(ROWS, height - 2)), max(20, min(64, width - details_width - 5))
        lines: StyleAndTextTuples = []
        for number in matches[at - at % count :][:count]:
            title, details = (printable(text) for text in rows[number])
            title = set_cell_size(title, room - 1) + ("…" if cell_len(title) >= room else " ")
            mark, style = ("›", "bold") if number == matches[at] else (" ", "")
            lines += [(style, f"{mark} {title}  "), (style or "dim", f"{details}\n")]
        place = f"{at + 1} of {len(matches):,}" if matches else "no match"
        return [*lines, ("dim", f"  {place} · {KEYS}")]

    bindings = KeyBindings()

    @bindings.add("up")
    @bindings.add("down")
    def move(event: KeyPressEvent) -> None:
        nonlocal at
        at = (at + (-1 if event.key_sequence[0].key == "up" else 1)) % max(1, len(matches))

    @bindings.add("enter")
    def choose(event: KeyPressEvent) -> None:
        if matches:
            event.app.exit(result=matches[at])

    for key in ("escape", "c-c", "c-d"):
        bindings.add(key, eager=True)(lambda event: event.app.exit())
    field.buffer.on_text_changed += narrow
    layout = Layout(HSplit([field, Window(FormattedTextControl(draw), dont_extend_height=True)]))
    app: Application[int | None] = Application(
        layout, key_bindings=bindings, erase_when_done=True, input=keys, output=output
    )
    app.ttimeoutlen = 0.05  # how long Esc may still turn out to be an arrow key
    return await app.run_async(handle_sigint=False)
