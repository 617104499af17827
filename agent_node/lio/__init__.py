"""LIO: learning to incentivize other learning agents (Yang et al. 2020)."""
