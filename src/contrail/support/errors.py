"""The base of every error whose message is meant for a user."""


class ContrailError(Exception):
    """A problem that the user can mend. The message names the cause, and the CLI prints it without a traceback."""
