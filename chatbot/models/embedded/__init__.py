"""The model that runs on the user's CPU when there is no key."""
