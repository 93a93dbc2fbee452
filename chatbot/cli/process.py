"""Runs the command line in this process. Every error for the user is printed here."""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress

import click

from chatbot.cli.context import Context
from chatbot.cli.imports import defer_unused
from chatbot.cli.tree import cli
from chatbot.cli.warm import Outcome, serve
from chatbot.errors import ChatbotError, Interrupted, Paused


def run() -> Outcome:
    """When it returns, all is written and closed, so the process may end without tidying up."""
    gc.disable()  # until the imports are done: see `background.start_collecting`
    defer_unused()
    logging.getLogger().addHandler(logging.NullHandler())  # libraries' logs would garble the screen
    logging.captureWarnings(True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if chosen else "utf-8", errors="replace")
    context = Context()
    outcome = _run_command(context)
    context.close()
    if tracers := sys.modules.get("langchain_core.tracers.langchain"):
        tracers.wait_for_all_tracers()  # LangSmith, if it is turned on
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    return outcome


def wait() -> None:
    """As the process of a warm start, whose address is the first argument."""
    serve(sys.argv[1], rehearse, run)


def rehearse() -> None:
    defer_unused()
    from chatbot.cli import rehearsal

    rehearsal.rehearse()


def _run_command(context: Context) -> Outcome:
    try:
        return cli.main(prog_name="chatbot", obj=context, standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort, KeyboardInterrupt, Interrupted:
        return 130
    except SystemExit as error:  # a signal; click's answer to a closed pipe and to completion
        return error.code if isinstance(error.code, int) else 0
    except Paused as error:
        context.screen.note(str(error), "0")
        return error.exit_code
    except ChatbotError as error:
        context.screen.error(str(error))
        return error.exit_code
    except OSError as error:
        context.screen.error(str(error))
        return 1
