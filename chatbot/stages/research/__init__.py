"""Part 4: a research workflow whose every citation is checked. The graph is in `deep.py`."""
