"""`tune`: a search for the best settings. Only `sampler` imports Optuna, which is an extra."""
