"""Tests a game, protocol, learner, network or foreign agent with a few very short runs."""
