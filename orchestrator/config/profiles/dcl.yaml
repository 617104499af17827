# The published hyperparameters are the defaults of the DCL learner, but for these.
- when: {profile: paper, learner: dcl, game: pd}
  set: {learner.entropy: 1, learner.entropy_epochs: 900, learner.temperature: 10}

- when: {profile: tuned, learner: dcl}
  set:
    learner.estimator: exact
    learner.hidden: 32
    learner.lr: 0.003
    learner.critic_lr: 0.01
    learner.centre_returns: true
    learner.final_entropy: 0.01
    learner.entropy_epochs: 600

# With many agents a deal is rare at first, so it is mostly the incentive term that leads to one.
# The exact estimator needs few episodes here, and an update's cost grows with episodes × agents².
- when: {profile: tuned, learner: dcl, game: public-goods}
  set: {learner.incentive_weight: 5, episodes: 64}

# With less exploration, a seed can settle at the far end before it has tried a deal that leads back.
- when: {profile: tuned, learner: dcl, game: grid}
  set: {learner.entropy: 5}
