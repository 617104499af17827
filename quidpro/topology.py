"""Which agents have a link to each other."""

from quidpro.settings import RunSettings


def neighbours(run: RunSettings) -> list[list[int]]:
    """For each agent, in order, those that it can talk to."""
    return [[other for other in range(run.agents) if other != agent] for agent in range(run.agents)]
