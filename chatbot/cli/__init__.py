"""Arguments in, exit code out. Nothing heavy is imported until a command needs it."""

import os
import sys

# uv installs no bytecode, and compiling everything anew would cost seconds at every start.
sys.dont_write_bytecode = False


def main() -> None:
    from chatbot.cli import warm

    environment = dict(os.environ)  # before the settings of any `.env` join it
    # A prompt needs the terminal for itself, so a warm run would only hand it back.
    opens_a_prompt = os.isatty(0) and set(sys.argv[1:]) <= {"chat", "-c", "--continue"}
    outcome = warm.hand_over() if warm.FORKS and not opens_a_prompt else None
    if outcome is None:
        from chatbot.cli.process import run

        outcome = run()
    code = outcome if isinstance(outcome, int) else _run_program(outcome, environment)
    os._exit(code)  # taking thousands of modules apart would cost a third of a second


def _run_program(arguments: list[str], environment: dict[str, str]) -> int:
    """With the terminal as the user's shell would give it, Ctrl-C included."""
    import signal
    import subprocess

    signal.signal(signal.SIGINT, lambda *_: None)
    code = subprocess.run(arguments, env=environment).returncode
    return code if code >= 0 else 128 - code
