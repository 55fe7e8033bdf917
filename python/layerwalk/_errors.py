"""The one exception that the library raises."""


class Error(Exception):
    """A file, an argument or a runtime was in the way. The message names the cause."""
