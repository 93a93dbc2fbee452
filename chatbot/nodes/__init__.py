"""The steps that stages share. None reads the keyboard or prints."""
