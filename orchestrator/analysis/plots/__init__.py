"""The style of all plots, and those that a run leaves in its folder."""
