# The published hyperparameters are the defaults of the DCL learner, but for these.
- when: {profile: paper, learner: dcl, game: pd}
  set:
    learner.entropy: 1
    learner.entropy_epochs: 900
    learner.temperature: 10
    # A baseline, which changes no expected gradient. Without it so small a critic can end up constant.
    learner.centre_returns: true

# The authors have no code for this game, so these are ours. Ten agents strike a deal once in a thousand
# decisions at first, and any entropy that is left outweighs so rare a lesson.
- when: {profile: paper, learner: dcl, game: public-goods}
  set:
    learner.lr: 0.001
    learner.critic_lr: 0.002
    learner.incentive_weight: 5
    learner.final_entropy: 0
    learner.entropy_epochs: 2000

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
  set:
    episodes: 64
    learner.incentive_weight: 5
    learner.entropy: 1.2
    learner.final_entropy: 0.003
    learner.entropy_epochs: 330
    # The noise of a batch's mean is as large as the gain of the smallest coalition.
    learner.centre_returns: false

# A one-sided deal costs ten steps' rewards here. At full weight, that penalty makes the agents match
# each other's proposals, to cooperate or not, before their critics have seen what cooperation brings.
- when: {profile: tuned, learner: dcl, game: grid}
  set: {learner.entropy: 5, learner.incentive_weight: 0.2}
