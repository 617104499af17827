"""Takes one run from its plan to its last row of results."""
