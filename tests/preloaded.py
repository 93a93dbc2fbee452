"""The command in a pseudo-terminal, forked from a process that has done its imports.

A prompt has no warm start, and the imports would be most of a terminal test's time.
"""

import gc
import multiprocessing
import os
import sys
import termios
from multiprocessing.connection import Connection

from pexpect.fdpexpect import fdspawn

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.preloaded_imports"])


class Preloaded(fdspawn):
    """Stands in for `pexpect.spawn`."""

    def __init__(self, arguments, env, folder, dimensions):
        ours, theirs = os.openpty()
        super().__init__(ours)
        self.setwinsize(*dimensions)
        with Connection(theirs) as terminal:  # only to carry the descriptor
            self.process = FORKS.Process(target=_run, args=(terminal, arguments, env, folder))
            self.process.start()

    def setwinsize(self, rows, columns):
        termios.tcsetwinsize(self.child_fd, (rows, columns))

    def close(self, force=True):
        """Like closing the window, which hangs up on the program."""
        super().close()
        self.process.join(10)
        self.process.kill()
        self.exitstatus = self.process.exitcode


def _run(terminal, arguments, env, folder):
    from chatbot.cli import main

    os.login_tty(os.dup(terminal.fileno()))
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = os.fdopen(number, "w" if number else "r", 1, "utf-8", closefd=False)
        vars(sys).update({name: stream, f"__{name}__": stream})
    os.environ.clear()
    os.environ.update(env, CHATBOT_WARM="0")
    os.chdir(folder)
    sys.argv = ["chatbot", *arguments]
    gc.freeze()
    main()
