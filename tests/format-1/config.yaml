game:
  name: coin
  steps: 5
  gamma: 0.95
  size: 3
agents: 2
protocol:
  name: mediate
  token: 0.1
  rate: 0.1
  consensus: true
learner:
  name: actor-critic
  hidden: 4
  layers: 2
  activation: elu
  lr: 0.001
  max_grad_norm: 1.0
  gae_lambda: 1.0
  entropy: 0.0
  decay_epochs: 0
  decay_to: 0.1
profile: paper
epochs: 3
episodes: 2
seeds: 2
seed: 0
history: 1
learn: true
trained_for: null
network:
  topology: full
  degree: 4
  window: 1
  loss: 0.0
  burst: null
  delay_ms: 0.0
  jitter_ms: 0.0
  deadline_ms: null
  partition:
    agents: null
    epochs: null
  outage:
    agents: null
    epochs: null
deviants: {}
population: {}
transport: grpc
mqtt:
  url: null
  username: null
  ca_file: null
  cert_file: null
  key_file: null
  plain_text: false
  prefix: quidpro
  broker: auto
launcher: local
control:
  host: null
  port: 0
  tls: false
  credentials: null
  wait_s: null
compose:
  image: null
ray:
  address: null
  cpus: 1.0
  autoscale: false
  wait_s: 300.0
metrics:
  host: 127.0.0.1
  port: 0
  linger_s: null
timeout_s: 600.0
checkpoint_s: 20.0
recoveries: 3
tensorboard: false
trace:
  epochs: null
  episodes: null
  seeds: null
