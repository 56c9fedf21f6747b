"""The errors that reach a user as a message, with no traceback."""


class InputError(Exception):
    """Wrong use or bad input. The message names the cause; a command exits with status 2."""


class BudgetExceeded(Exception):
    """An extractor asked for more FLOPs than it has left."""
