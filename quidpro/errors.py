"""The ways in which a run can go wrong."""


class BadInput(ValueError):
    """A setting or file that the user must change. Nothing has been started."""


class RunFailed(RuntimeError):
    """A run that began and could not finish."""


class LinkLost(ConnectionError):
    """A link broke or fell silent. A new attempt may mend it."""


class BadFrame(ValueError):
    """An incoming frame that is not the one that the receiver was due."""
