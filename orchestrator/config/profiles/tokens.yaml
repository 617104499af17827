# MATE's schedule. Its other hyperparameters are the defaults of the actor-critic.
- when: {}
  set: {epochs: 5000, episodes: 10}

# As in its authors' code.
- when: {profile: paper, protocol: drive, learner: actor-critic}
  set: {learner.normalise: true}

- when: {profile: tuned}
  set: {epochs: 1000}

# One recipe for every protocol. docs/results/tokens.md says how it was found.
- when: {profile: tuned, learner: actor-critic}
  set:
    learner.hidden: 32
    learner.lr: 0.012
    learner.gae_lambda: 0.5
    learner.normalise: true
    learner.entropy: 0.05
    learner.decay_epochs: 200

- when: {profile: tuned, protocol: si-mate}
  set: {protocol.denoise: true}

- when: {profile: tuned, game: coin}
  set: {game.view: centred}

# In a crowd, an agent's own coin comes seldom, so it must explore and learn for longer.
- when: {profile: tuned, game: coin, learner: actor-critic}
  from_agents: 5
  set: {learner.gae_lambda: 0.7, learner.entropy: 0.1, learner.decay_epochs: 500}

- when: {profile: tuned, game: coin, learner: actor-critic}
  from_agents: 12
  set: {epochs: 1400, learner.lr: 0.008, learner.entropy: 0.16, learner.decay_epochs: 1300}

- when: {profile: tuned, game: [harvest, cleanup]}
  set: {epochs: 400}

# Until someone cleans there is no reward at all, and a policy that settles by then never finds one.
- when: {profile: tuned, game: cleanup, learner: actor-critic}
  set: {learner.entropy: 0.25}
