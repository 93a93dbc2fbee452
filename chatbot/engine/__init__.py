"""Runs any graph on a thread and yields typed events. It knows no screen and no keyboard."""
