"""Judges protocols on the same games: their welfare, what a cheat gains, and what they cost."""
