"""The one driver that runs any stage, and what the user sees and types."""
