# Under pooling, a contribution pays its giver 0.5 / N. Unless that is scaled up, entropy outweighs it.
- when: {profile: tuned, protocol: [pact, team], learner: actor-critic, game: public-goods}
  set: {learner.normalise: true}
