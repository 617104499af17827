"""Kills and freezes a command's processes at random, and checks that its results do not change."""
