"""A program in a pseudo-terminal, and the screen that a person would see."""

import time

import pexpect
import pyte

from tests.preloaded import Preloaded


def lines_of(screen):
    """The scrollback and the screen, without trailing space."""
    rows = [*screen.history.top, *(screen.buffer[y] for y in range(screen.lines))]
    lines = ["".join(row[x].data for x in range(screen.columns)).rstrip() for row in rows]
    return "\n".join(lines).rstrip().split("\n")


class Terminal:
    def __init__(self, command, env, folder, size=(80, 24), preloaded=False):
        self.screen = pyte.HistoryScreen(*size, history=100_000)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        if preloaded:
            self.child = Preloaded(command[3:], env, folder, size[::-1])
        else:
            self.child = pexpect.spawn(
                command[0], command[1:], env=env, cwd=folder, dimensions=size[::-1]
            )
        self.child.delaybeforesend = None

    @property
    def lines(self):
        return lines_of(self.screen)

    @property
    def text(self):
        return "\n".join(self.lines)

    def read(self, seconds=0.05):
        try:
            data = self.child.read_nonblocking(1 << 16, seconds)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self.stream.feed(data)
        return True

    def until(self, done, seconds=60):
        deadline = time.monotonic() + seconds
        while not done():
            assert self.read() and time.monotonic() < deadline, self.text
        return self

    def sees(self, text):
        return self.until(lambda: text in self.text)

    def ready(self, seconds=60):
        return self.until(lambda: self.lines[-1] == "query:", seconds)

    def type(self, keys):
        self.child.send(keys)
        return self

    def say(self, text, seconds=60):
        """Type a line at the prompt, and wait for the next prompt."""
        self.ready()
        mark = len(self.raw)
        self.type(text + "\r").until(lambda: b"\x1b[?2004l" in self.raw[mark:])
        return self.ready(seconds)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        self.child.setwinsize(rows, columns)

    def exit_code(self):
        while self.read():
            pass
        self.child.close()
        assert "Traceback" not in self.text, self.text
        return self.child.exitstatus
