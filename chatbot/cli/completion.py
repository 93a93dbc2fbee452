"""Completion in the shell."""

import click
from click import shell_completion


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that makes a shell complete these commands."""
    root = ctx.find_root().command
    shell_completion.shell_complete(root, {}, "chatbot", "_CHATBOT_COMPLETE", f"{shell}_source")


@shell_completion.add_completion_class
class Bash(shell_completion.BashComplete):
    """Bash takes the colon in a model's name for a word, and replaces only what follows it."""

    def get_completion_args(self) -> tuple[list[str], str]:
        before, last = super().get_completion_args()
        words: list[str] = []
        self._typed, previous = 0, ""
        for word in [*before, last]:
            joins = bool(words) and ":" in (word, previous)
            words.append(words.pop() + word if joins else word)
            self._typed, previous = words[-1].rfind(":") + 1 if joins else 0, word
        return words[:-1], words[-1]

    def format_completion(self, item: shell_completion.CompletionItem) -> str:
        return f"{item.type},{item.value[self._typed :]}"
