"""Rewrites what is generated in the docs: the command reference, and each `console` block's output.

python -m docs.generate
"""

import re
import shlex
from pathlib import Path

import click

from benchmarks.bench import scratch
from chatbot.cli.tree import SECTIONS, cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def reference():
    def pages(command, parent):
        context = click.Context(command, parent, command.name, terminal_width=96)
        if isinstance(command, click.Group):
            return [page for inner in command.commands.values() for page in pages(inner, context)]
        return [f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"]

    root = click.Context(cli, info_name="chatbot")
    found = [
        page for commands in SECTIONS.values() for one in commands for page in pages(one, root)
    ]
    return "\n".join(
        ["# Commands\n\nGenerated from `--help` by `python -m docs.generate`.\n", *found]
    )


def fresh(page, chatbot):
    """The page as it should be."""

    def run(block):
        return (
            f"```console\n$ uv run chatbot {block[1]}\n{chatbot(*shlex.split(block[1])).stdout}```"
        )

    if page.name == "commands.md":
        return reference()
    text = page.read_text(encoding="utf-8")
    return re.sub(r"(?s)```console\n\$ uv run chatbot ([^\n]*)\n.*?```", run, text)


if __name__ == "__main__":
    with scratch() as (chatbot, _, _):
        for page in PAGES:
            page.write_text(fresh(page, chatbot), encoding="utf-8")
