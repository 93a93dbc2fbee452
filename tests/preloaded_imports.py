"""What the process of `preloaded.py` does before it is copied."""

import gc

import tests.preloaded  # noqa: F401
from chatbot.cli.process import rehearse

gc.disable()
rehearse()
