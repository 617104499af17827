# The protocol of a run that names none.
- when: {}
  set: {protocol: si-mate}

# SI-MATE acts only on a positive reward, which some of these games never pay. MATE was published on Harvest.
- when: {game: [harvest, ipd, stag-hunt, chicken]}
  set: {protocol: mate}

- when: {game: [pd, grid, conflict, public-goods]}
  set: {protocol: dcl}
