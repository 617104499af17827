"""The messages of a Markov commitment game (Zhu et al. 2025). `learners.dcl` learns to play it."""
