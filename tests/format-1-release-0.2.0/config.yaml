game:
  name: coin
  steps: 5
  gamma: 0.95
  size: 2
  view: centred
agents: 2
protocol:
  name: pact
  rules: pool-0.5
  practice: 0.3
  lr: 0.1
learner:
  name: actor-critic
  network: mlp
  device: cpu
  hidden: 2
  layers: 2
  activation: elu
  lr: 0.001
  max_grad_norm: 1.0
  gae_lambda: 1.0
  normalise: true
  entropy: 0.0
  decay_epochs: 0
  decay_to: 0.1
profile: paper
epochs: 3
episodes: 4
seeds: 1
seed: 3
history: 1
learn: true
frozen: null
selfish: '1'
prior_epochs: {}
trained_for: null
drift:
  schedule: linear-increase
  epochs: 4
network:
  topology: full
  degree: 4
  window: 1
  loss: 0.0
  burst: null
  delay_ms: 0.0
  jitter_ms: 0.0
  deadline_ms: null
  stragglers:
    agents: null
    delay_ms: 0.0
  env_delay_ms: 0.0
  bandwidth_mbps: null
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
game_cores: null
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
timeout_s: 30.0
checkpoint_s: 600.0
recoveries: 3
tensorboard: false
trace:
  epochs: null
  episodes: null
  seeds: null
