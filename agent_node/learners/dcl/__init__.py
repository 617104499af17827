"""Differentiable commitment learning (Zhu et al. 2025). Its settings need no torch."""
