"""The subcommands, in the order of the course."""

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
from chatbot.errors import UsageError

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
        names_a_command = args and args[0] in (*self.commands, "-h", "--help", "--version")
        if names_a_command or (ctx.resilient_parsing and not args):  # the second: completion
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
            subcommands = getattr(self.commands.get(near), "commands", ())
            if " " not in word and (not rest or rest[0] in subcommands):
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
def cli() -> None:
    """A terminal chatbot on LangGraph. To learn, take the stages in order.

    With no command it is `chat`: try `chatbot "a question"`, or pipe a text into it.
    """
