"""Differentiable commitment learning (Zhu et al. 2025): the protocol, and the learner that plays it."""
