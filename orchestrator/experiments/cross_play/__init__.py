"""Plays trained agents beside partners from other seeds or runs."""
