"""Tests a game, protocol or learner with a few very short runs."""
