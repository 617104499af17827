# MATE's schedule. Its other hyperparameters are the defaults of the actor-critic.
- when: {}
  set: {epochs: 5000, episodes: 10}

- when: {profile: tuned}
  set: {epochs: 1000}

- when: {profile: tuned, learner: actor-critic}
  set:
    learner.lr: 0.008
    learner.gae_lambda: 0.5
    learner.entropy: 0.06
    learner.decay_epochs: 450

# As in its authors' code.
- when: {profile: paper, protocol: drive, learner: actor-critic}
  set: {learner.normalise: true}
