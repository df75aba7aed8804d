"""The errors that reach users. The command line prints their message and no traceback."""


class SurrogateError(Exception):
    """A failure whose message names its cause."""


class InputError(SurrogateError, ValueError):
    """A file, setting or argument that cannot be used."""


class ConvergenceError(SurrogateError, RuntimeError):
    """A computation that could not reach a result worth reporting."""


class CollapseError(ConvergenceError):
    """The ground cannot carry its load: it runs away while the load stands still."""


class NoStressError(ConvergenceError):
    """A material could not follow a trial increment. A smaller one may do."""


class WriteError(SurrogateError, OSError):
    """A file that could not be written. Whatever was at its path is as it was."""


class Interrupted(SurrogateError):
    """A job that a signal stopped, after it saved its work."""
