# Harvest's values are tens of times those of Coin, and with Coin's entropy weight
# the policies settle before the critics have caught up.
- when: {profile: tuned, game: harvest}
  set: {epochs: 400}

- when: {profile: tuned, game: harvest, learner: actor-critic}
  set:
    learner.hidden: 32
    learner.gae_lambda: 0.8
    learner.entropy: 0.15
    learner.decay_epochs: 400
