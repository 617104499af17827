"""Plays trained agents without letting them learn."""
