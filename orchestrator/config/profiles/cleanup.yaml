# As many episodes as in LIO's code, which learns after each one.
- when: {profile: paper, game: cleanup}
  set: {epochs: 5000, episodes: 10}

# Harvest's recipe, without a search of its own. With Coin's, a seed's welfare can fall back to nothing.
- when: {profile: tuned, game: cleanup}
  set: {epochs: 400}

- when: {profile: tuned, game: cleanup, learner: actor-critic}
  set:
    learner.hidden: 32
    learner.gae_lambda: 0.8
    learner.entropy: 0.15
    learner.decay_epochs: 400
