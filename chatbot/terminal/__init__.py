"""Draws the engine's events and reads keys."""
