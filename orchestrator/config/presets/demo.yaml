# Two SI-MATE agents learn to leave each other's coins alone, in a few seconds.
game: coin
agents: 2
protocol: si-mate
profile: tuned
epochs: 150
network:
  window: episode
learner:
  gae_lambda: 0.7
  decay_epochs: 120
