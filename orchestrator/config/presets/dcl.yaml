# Two DCL agents learn to commit their way out of the prisoner's dilemma.
game: pd
protocol: dcl
profile: tuned
seeds: 10
