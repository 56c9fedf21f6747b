"""The errors that reach a user as a message, with no traceback."""


class InputError(Exception):
    """Wrong use or bad input. The message names the cause; a command exits with status 2."""


class BudgetExceeded(Exception):
    """An extractor asked for more FLOPs than it has left."""


class AccessError(Exception):
    """A method reached for something that its access tier does not give."""

    def __init__(self, what: str, tier: str) -> None:
        super().__init__(f'{what} needs access = "{tier}" in the method\'s class.')


class CellFailure(Exception):
    """One cell has no score. `status` is a few words for a table, and the message has the rest."""

    def __init__(self, status: str, message: str) -> None:
        super().__init__(message)
        self.status = status
