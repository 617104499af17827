"""Plays a PettingZoo or Gymnasium environment as a game."""
