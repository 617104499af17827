# The baselines of voluntary commitment. docs/results/commitments.md says how the tuned settings were chosen.

# The poster gives no settings for PPO, so on its games PPO gets DCL's networks and learning rates.
- when: {learner: ppo, game: &games [pd, grid, conflict, public-goods]}
  set: {learner.hidden: 8, learner.activation: relu, learner.lr: 0.0004, learner.critic_lr: 0.0007}

- when: {learner: ppo, game: *games, profile: tuned}
  set: &tuned_ppo
    learner.hidden: 16
    learner.lr: 0.003
    learner.critic_lr: 0.01
    learner.gae_lambda: 0.5
    learner.passes: 2

# Ivanov et al.'s settings for the prisoner's dilemma. One pass of PPO is their plain policy gradient.
- when: {protocol: mediator, game: *games, profile: paper}
  set: {epochs: 2000}

- when: {protocol: mediator, learner: ppo, game: *games, profile: paper}
  set:
    learner.critic_lr: 0.0008
    learner.passes: 1
    learner.normalise: false
    learner.gae_lambda: 0
    learner.entropy: 1
    learner.decay_epochs: 1800

# Their settings for a game of several steps. Both entropy weights fall to 0.1.
- when: {protocol: mediator, game: &long [grid, conflict], profile: paper}
  set: {epochs: 5000, protocol.entropy: 2, protocol.decay_epochs: 1900, protocol.decay_to: 0.05}

- when: {protocol: mediator, learner: ppo, game: *long, profile: paper}
  set: {learner.decay_epochs: 1286}

- when: {protocol: mediator, profile: tuned}
  set:
    protocol.hidden: 32
    protocol.lr: 0.01
    protocol.critic_lr: 0.01
    protocol.entropy: 2
    protocol.decay_epochs: 250
    protocol.decay_to: 0.02

- when: {protocol: mediator, game: conflict, profile: tuned}
  set: {protocol.entropy: 1}

- when: {protocol: mediator, learner: ppo, game: *games, profile: tuned}
  set: &beside_mediator {learner.passes: 1, learner.entropy: 2, learner.decay_epochs: 300, learner.decay_to: 0.005}

# With PPO's own defaults, agents settle on defecting before the mediator is worth joining.
- when: {protocol: mediator, learner: ppo, game: ipd, profile: tuned}
  set: {<<: [*beside_mediator, *tuned_ppo]}

# Stepping back and forth earns 5 for each fine, so a smaller one does not deter.
- when: {protocol: contract, game: grid}
  set: {protocol.max_fine: 10}

# A short run must still reach the bargaining.
- when: {protocol: contract}
  set: {protocol.explore_epochs: 2500}
  at_most_share_of_epochs: {protocol.explore_epochs: 0.625}

- when: {protocol: contract, profile: tuned}
  set: {protocol.explore_epochs: 250, protocol.levels: 3}

# With less entropy a policy settles on the answer to most fines before it has learnt to tell them apart.
- when: {protocol: contract, learner: ppo, game: *games, profile: tuned}
  set: {learner.lr: 0.01, learner.entropy: 1, learner.decay_epochs: 120, learner.decay_to: 0.05}
