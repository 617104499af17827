# The experiment of the SI-MATE paper: Coin with four agents, five trials.
game: coin
agents: 4
protocol: si-mate
seeds: 5
network:
  window: episode
