"""Takes the README's screenshot: the real program in a pseudo-terminal, with a scripted model.

python -m docs.screenshot FILE.png [COLUMNS ROWS]   (needs the DejaVu fonts)
"""

import sys

from PIL import Image, ImageDraw, ImageFont

from benchmarks.bench import scratch
from tests.pty import Terminal
from tests.servers import Say, call

WIDE, HIGH, MARGIN = 12, 24, 16
COLOURS = {"default": "#d8dee9", "cyan": "#88c0d0", "green": "#a3be8c", "red": "#e06c75"}
COLOURS |= {"blue": "#81a1c1", "brown": "#ebcb8b", "magenta": "#b48ead", "black": "#7b8494"}
ANSWER = """Two ferries sail to Veldt **today**:

| Leaves | Arrives | Fare |
|---|---|--:|
| 07:15 | 08:40 | 12 € |
| 16:30 | 17:55 | 9 € |"""
CODE = (
    "Subtract them:\n\n```python\ndef minutes(a: datetime, b: datetime) -> int:\n    return "
    "(b - a).seconds // 60\n```"
)


def picture(screen):
    fonts = [ImageFont.truetype(f"DejaVuSansMono{weight}.ttf", 20) for weight in ("", "-Bold")]
    size = screen.columns * WIDE + 2 * MARGIN, screen.lines * HIGH + 2 * MARGIN
    pen = ImageDraw.Draw(image := Image.new("RGB", size, "#20242c"))
    for y in range(screen.lines):
        for x, cell in screen.buffer[y].items():
            colour = COLOURS.get(cell.fg.removeprefix("bright"), COLOURS["default"])
            pen.text((MARGIN + x * WIDE, MARGIN + y * HIGH), cell.data, colour, fonts[cell.bold])
    return image


def main(file, columns=80, rows=24):
    with scratch() as (chatbot, provider, web):
        web.add("/ferries", "Ferries", "Ferries leave at 07:15 and 16:30.")
        provider.says(call("search_web", query="Veldt ferry times"), ANSWER, CODE)
        provider.says(Say("Incorrect API key", status=401))
        command = chatbot.command("chat", "--thread", "trip")
        terminal = Terminal(command, chatbot.env, chatbot.folder, (int(columns), int(rows)))
        # The emulator has no dim text, so it is given grey instead.
        feed = terminal.stream.feed
        terminal.stream.feed = lambda data: feed(data.replace(b"\x1b[2m", b"\x1b[90m"))
        for line in ("When are the ferries to Veldt?", "Trip length in Python?", "Thanks!"):
            terminal.say(line)
        picture(terminal.screen).quantize(64).save(file)
        terminal.child.close(force=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
