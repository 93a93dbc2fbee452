"""A model's Markdown as lines for a terminal, so that what is copied from it still runs."""
