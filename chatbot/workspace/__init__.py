"""Working in a folder: reading it freely, and changing files or running commands with consent."""
