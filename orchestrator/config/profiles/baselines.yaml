- when: {profile: tuned, protocol: contract}
  set: {protocol.explore_epochs: 500}
