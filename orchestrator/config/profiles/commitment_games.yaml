# DCL's schedule: an update takes 128 decisions in pd, and 512 in grid and in conflict with two-step plans.
- when: {game: [pd, grid, conflict, public-goods]}
  set: {epochs: 10000}

- when: {game: [pd, grid, conflict, public-goods], profile: tuned}
  set: {epochs: 1000}

# Their code counts steps, so with two-step plans it makes half as many updates.
- when: {game: conflict, profile: paper}
  set: {epochs: 5000}

- when: {game: pd}
  set: {episodes: 128}

- when: {game: grid}
  set: {episodes: 32}

- when: {game: conflict}
  set: {episodes: 64}

- when: {game: public-goods}
  set: {episodes: 256}
