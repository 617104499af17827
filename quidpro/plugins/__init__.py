"""Finds games, protocols and learners by name, and checks what a user's own return."""
