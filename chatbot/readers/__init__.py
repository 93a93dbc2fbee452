"""A file or a URL becomes text. Each format's library is imported when it is first needed."""
