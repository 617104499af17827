"""What figures are called in files, and what they are called for a reader."""

# The column that holds welfare, which is the sum of all agents' returns.
WELFARE = "efficiency"


def display_name(figure: str) -> str:
    """The name of a column of metrics.csv in plots, captions and terminal output."""
    return "welfare" if figure == WELFARE else figure.replace("_", " ")
