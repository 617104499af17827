"""Pacts: before each episode, agents propose and commit to a rule of transfer."""
