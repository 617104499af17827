"""The ways in which a run can go wrong, or end early."""


class BadInput(ValueError):
    """A setting or file that the user must change. Nothing has been started."""


class RunFailed(RuntimeError):
    """A run that began and could not finish."""


class StopRun(Exception):
    """Raised by an `on_epoch` function to end its run after that epoch, with a checkpoint."""


class LinkLost(ConnectionError):
    """A link broke or fell silent. A new attempt may mend it."""


class BadFrame(ValueError):
    """An incoming frame that is not the one that the receiver was due."""
