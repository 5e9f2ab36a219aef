"""Failures that the command line reports as a message, without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the cause."""


class InputError(UserError, ValueError):
    """A setting or a file is wrong."""


class SolverError(UserError):
    """A solve did not converge."""
