# A giver differentiates a step on plain advantages.
- when: {protocol: lio, learner: actor-critic, profile: [paper, tuned]}
  set: {learner.normalise: false}

# Yang et al.'s settings for the prisoner's dilemma. The defaults are those for Clean Up.
- when: {protocol: lio, game: ipd, profile: [paper, tuned]}
  set: {protocol.max_incentive: 3, protocol.cost: 0, protocol.hidden: 16}

- when: {protocol: lio, learner: actor-critic, game: [ipd, cleanup], profile: paper}
  set: {learner.entropy: 0.1}

- when: {protocol: lio, profile: tuned}
  set: {protocol.alternate: false, protocol.hidden: 32, protocol.lr: 0.003}

# The entropy's weight must suit plain advantages, so LIO has the actor-critic's recipe to itself.
- when: {protocol: lio, learner: actor-critic, profile: tuned}
  set: &own {learner.lr: 0.008, learner.gae_lambda: 0.3, learner.entropy: 0.1, learner.decay_epochs: 400}

# Again, to win over these games' own rules, which are for normalised advantages.
- when: {protocol: lio, learner: actor-critic, game: [coin, cleanup], profile: tuned}
  set: *own

# A policy that has settled answers no incentive, so it must stay undecided until the givers have learnt.
- when: {protocol: lio, game: &small [ipd, stag-hunt, chicken, pd, conflict, public-goods], profile: tuned}
  set: {protocol.lr: 0.01}

- when: {protocol: lio, learner: actor-critic, game: *small, profile: tuned}
  set: {learner.lr: 0.008, learner.gae_lambda: 0.5, learner.entropy: 0.5, learner.decay_epochs: 450}

# Many givers at once would drown an apple's reward of 1. Not searched.
- when: {protocol: lio, game: harvest, profile: tuned}
  set: {protocol.max_incentive: 0.25}

- when: {protocol: lio, learner: actor-critic, game: harvest, profile: tuned}
  set: {learner.gae_lambda: 0.8, learner.entropy: 0.15}
