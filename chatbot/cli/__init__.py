"""Arguments in, exit code out. Nothing heavy is imported until a command needs it."""

import atexit
import gc
import io
import logging
import os
import sys
from contextlib import suppress

import click

from chatbot.cli import (
    approvals,
    completion,
    doctor,
    graph,
    library,
    models,
    providers,
    roles,
    stages,
    threads,
)
from chatbot.cli.context import Context
from chatbot.cli.imports import defer_unused
from chatbot.errors import ChatbotError, Interrupted, Paused, UsageError

SECTIONS: dict[str, list[click.Command]] = {
    "Part 1: state, a model, history": [stages.gcd, stages.basic, stages.history],
    "Part 2: tools": [stages.search],
    "Part 3: documents and memory": [stages.rag, stages.memory],
    "Part 4: a workflow": [stages.research],
    "All together": [stages.chat, stages.shell],
    "Extras": [stages.support, stages.patterns],
    "Other commands": [
        graph.graph,
        threads.threads,
        library.docs,
        library.facts,
        approvals.approvals,
        roles.roles,
        models.models,
        providers.providers,
        providers.keys,
        doctor.doctor,
        doctor.trust,
        completion.completion,
    ],
}


class ByPart(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """With no command, the arguments are those of `chat`."""
        if (args and args[0] in (*self.commands, "-h", "--help", "--version")) or (
            ctx.resilient_parsing and not args
        ):
            return super().parse_args(ctx, args)
        if not ctx.resilient_parsing:
            ctx.obj.bare = True
            self._refuse_typo(stages.chat.make_parser(ctx).parse_args(list(args))[0].get("prompt"))
        return super().parse_args(ctx, ["chat", *args])

    def _refuse_typo(self, prompt: object) -> None:
        """A word like a command's name, alone or before one of that command's own."""
        from difflib import get_close_matches

        word, *rest = prompt if isinstance(prompt, tuple) and prompt else ("",)
        names = {name: name for name in self.commands} | {"help": "--help", "version": "--version"}
        alike = [name for name in names if name[0] == word[:1].lower()]  # hello is not shell
        for near in get_close_matches(word.lower(), alike, 1, 0.75):
            if " " not in word and (
                not rest or rest[0] in getattr(self.commands.get(near), "commands", ())
            ):
                raise UsageError(
                    f"Did you mean `chatbot {names[near]}`? To send the word, write "
                    f"`chatbot chat {word}`."
                )

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:<10}", c.get_short_help_str(66)) for c in commands])


@click.group(
    "chatbot",
    cls=ByPart,
    commands=[command for commands in SECTIONS.values() for command in commands],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="chatbot")
@click.pass_context
def cli(ctx: click.Context) -> None:
    """A terminal chatbot on LangGraph. To learn, take the stages in order.

    With no command it is `chat`: try `chatbot "a question"`, or pipe a text into it.
    """
    # These gain from a process that a one-shot answer has left waiting, but leave none themselves.
    runs_a_graph = ctx.invoked_subcommand in ("gcd", "research", "patterns", "graph", "approvals")
    if runs_a_graph and not sys.stdin.isatty():
        from chatbot.cli import warm

        if (code := warm.hand_over(start=False)) is not None:
            ctx.exit(code)


def main(wait_at: str | None = None) -> None:
    if wait_at:
        from chatbot.cli import warm

        warm.serve(wait_at)
    gc.disable()  # until the imports are done: see `background.start_collecting`
    # uv installs no bytecode, and compiling the libraries anew would cost seconds at every start.
    sys.dont_write_bytecode = False
    defer_unused()
    logging.getLogger().addHandler(logging.NullHandler())  # libraries' logs would garble the screen
    logging.captureWarnings(True)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            chosen = stream.isatty() or "PYTHONIOENCODING" in os.environ
            stream.reconfigure(encoding=None if chosen else "utf-8", errors="replace")
    context = Context()
    code = _run(context)
    context.close()
    if tracers := sys.modules.get("langchain_core.tracers.langchain"):
        tracers.wait_for_all_tracers()  # LangSmith, if it is turned on
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    if wait_at:
        warm.report_exit(code)
    os._exit(code)  # taking thousands of modules apart would cost a third of a second


def _run(context: Context) -> int:
    try:
        code = cli.main(prog_name="chatbot", obj=context, standalone_mode=False)
        return code if isinstance(code, int) else 0
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except (click.Abort, KeyboardInterrupt, Interrupted):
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
