# A giver differentiates a step on plain advantages.
- when: {protocol: lio, learner: actor-critic, profile: [paper, tuned]}
  set: {learner.normalise: false}

# Yang et al.'s settings for the prisoner's dilemma. The defaults are those for Clean Up.
- when: {protocol: lio, game: ipd}
  set: {protocol.max_incentive: 3, protocol.cost: 0, protocol.hidden: 16}

- when: {protocol: lio, learner: actor-critic, game: [ipd, cleanup], profile: paper}
  set: {learner.entropy: 0.1}

- when: {protocol: lio, profile: tuned}
  set: {protocol.alternate: false, protocol.hidden: 32, protocol.lr: 0.01}

- when: {protocol: lio, game: ipd, profile: tuned}
  set: {protocol.hidden: 16}

# A policy that has settled answers no incentive, so it must stay undecided until the givers have learnt.
- when:
    protocol: lio
    learner: actor-critic
    profile: tuned
    game: [ipd, stag-hunt, chicken, pd, grid, conflict, public-goods]
  set: {learner.lr: 0.008, learner.gae_lambda: 0.5, learner.entropy: 0.5, learner.decay_epochs: 450}
