# The games of `quidpro benchmark`, in the order of its report. Within a game, all protocols get the same.
#   settings   for every run; a user's own win over them
#   response   the epochs in which the cheat learns, from each of its two starts
#   judging    the epochs in each half of a response's evaluation
#   left_out   protocols that cost many times as much as the rest here, and run only if they are named
full:
  coin:
    settings: {agents: 4, game.view: centred, epochs: 250, episodes: 10}
    response: 120
    judging: 8
    left_out: [dcl, mediator]
  harvest:
    settings: {agents: 6, epochs: 120, episodes: 5}
    response: 40
    judging: 8
    left_out: [dcl, mediator]
  cleanup: {settings: {epochs: 300, episodes: 10}, response: 100, judging: 10}
  # DCL's entropy falls for 600 epochs.
  ipd: {settings: {game.steps: 20, epochs: 600, episodes: 10}, response: 60, judging: 10}
  public-goods: {settings: {agents: 5, epochs: 400, episodes: 64}, response: 80, judging: 10}

quick:
  ipd: {settings: {game.steps: 10, epochs: 150, episodes: 16}, response: 30, judging: 3}
  public-goods: {settings: {agents: 5, epochs: 350, episodes: 32}, response: 30, judging: 3}
