"""Plays a user's PettingZoo parallel environment as a game."""
