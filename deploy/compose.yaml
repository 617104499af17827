# In this folder:
#   docker compose up
#   QUIDPRO_AGENTS=4 QUIDPRO_COMMAND="run game=coin protocol=mate" docker compose up
#   docker compose --profile grafana up
#   docker compose --env-file mosquitto/mqtt.env up
# Results appear in ../runs. docs/how-to/deploy.md has the rest.
name: quidpro

# The host's choice of numerical kernels, which decides the rounding. Each is passed on only if it is set.
x-kernels: &kernels
  OPENBLAS_CORETYPE:
  OPENBLAS_L2_SIZE:
  MKL_CBWR:
  MKL_ENABLE_INSTRUCTIONS:
  ATEN_CPU_CAPABILITY:
  ONEDNN_MAX_CPU_ISA:
  NPY_ENABLE_CPU_FEATURES:
  NPY_DISABLE_CPU_FEATURES:
  NUMBA_CPU_NAME:
  NUMBA_CPU_FEATURES:

x-quidpro: &quidpro
  image: ${QUIDPRO_IMAGE:-quidpro}
  # The name is not ours on any registry.
  pull_policy: never
  environment: *kernels
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-as-owner: &as-owner
  <<: *quidpro
  # Compose cannot know who runs it. Root lasts for one command, which becomes the owner of the folder.
  user: root
  cap_add: [SETUID, SETGID]
  entrypoint:
    - sh
    - -c
    - >-
      exec setpriv --reuid "$$(stat -c %u /work)" --regid "$$(stat -c %g /work)" --clear-groups
      sh -fc "cp -r /opt/numba /tmp; $$0" sh "$$@"

# Waits for the run to begin, and exits if the command ends without one, as a mistyped command does.
# The command holds a lock while it lives. A lock older than this container's /dev is an earlier command's.
x-await-run: &await-run >-
  until [ -d /credentials/run ]; do
  [ "$$(find /credentials -maxdepth 1 -name lock -newer /dev)" ] && flock -sn /credentials/lock true && exit;
  sleep 0.2; done

x-role: &role
  <<: *as-owner
  # Each container takes one role's credentials out of the folder, so that no other can read them.
  command: ['eval "$$1"; exec quidpro join /credentials/run $$TAKE', *await-run]
  restart: on-failure
  volumes:
    - ${QUIDPRO_FOLDER:-..}:/work:ro
    - credentials:/credentials

services:
  orchestrator:
    <<: *as-owner
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args:
        BASE_IMAGE: ${QUIDPRO_BASE_IMAGE:-python:3.14-slim}
        PINS: ${QUIDPRO_PINS:-torch==2.16.0}
    command:
      - >-
        rm -rf /credentials/run;
        exec 9> /credentials/new; flock 9; mv /credentials/new /credentials/lock;
        exec quidpro $$COMMAND $${AGENTS:+agents=$$AGENTS} ${QUIDPRO_TRANSPORT:-}
        launcher=manual control.host=orchestrator control.credentials=/credentials/run control.wait_s=300
        metrics.host=orchestrator metrics.port=9464 metrics.linger_s=30
    environment:
      <<: *kernels
      COMMAND: ${QUIDPRO_COMMAND:-run demo}
      AGENTS: ${QUIDPRO_AGENTS:-}
      # A run that these containers cannot play is refused.
      QUIDPRO_AGENT_CONTAINERS: ${QUIDPRO_AGENTS:-2}
      # The orchestrator's own page cannot be reached from the host.
      QUIDPRO_METRICS_URL: http://127.0.0.1:${PROMETHEUS_PORT:-9090}
    volumes:
      - ${QUIDPRO_FOLDER:-..}:/work
      - credentials:/credentials
      - broker-keys:/keys:ro
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://orchestrator:9464/metrics')"]
    # So that it is the first to be stopped, while the roles can still hand over their state.
    depends_on:
      env: {condition: service_started}
      agent: {condition: service_started}
      spare: {condition: service_started}
      prometheus: {condition: service_started}
      mosquitto: {condition: service_started, required: false}
    stop_grace_period: 60s

  env:
    <<: *role
    environment: {<<: *kernels, TAKE: --roles env}

  agent:
    <<: *role
    environment: {<<: *kernels, TAKE: "--roles [0-9]*"}
    deploy:
      replicas: ${QUIDPRO_AGENTS:-2}

  # Takes any role that is left over: a mediator, or that of a container which was killed or has frozen.
  spare:
    <<: *role
    environment: {<<: *kernels, TAKE: --spare}
    healthcheck: {disable: true}
    deploy:
      replicas: ${QUIDPRO_SPARES:-1}

  # Ends if no run begins, and with it the services that share its process namespace.
  watchdog:
    <<: *quidpro
    command: [sh, -c, 'eval "$$0"; exec sleep infinity', *await-run]
    healthcheck: {disable: true}
    volumes:
      - credentials:/credentials:ro

  prometheus:
    pid: service:watchdog
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus, --log.level=warn]
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    healthcheck:
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]

  grafana:
    profiles: [grafana]
    pid: service:watchdog
    image: ${GRAFANA_IMAGE:-grafana/grafana:12.1.0}
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      # Anyone on this machine may look, and there is no account with a known password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_LOG_LEVEL: warn
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/quidpro.json
    volumes:
      - ./grafana:/etc/grafana/provisioning:ro

  broker-keys:
    <<: *quidpro
    profiles: [mosquitto]
    user: root
    command: [python, -m, orchestrator.launchers.compose.broker_keys, /keys]
    healthcheck: {disable: true}
    volumes:
      - broker-keys:/keys

  mosquitto:
    profiles: [mosquitto]
    pid: service:watchdog
    image: ${MOSQUITTO_IMAGE:-eclipse-mosquitto:2.0}
    # Not Prometheus's user, who could then read its keys.
    user: "10002:10002"
    command: [mosquitto, -c, /mosquitto/config/mosquitto.conf]
    networks:
      # The name in its certificate.
      default: {aliases: [role-broker.quidpro.invalid]}
    volumes:
      - ./mosquitto:/mosquitto/config:ro
      - broker-keys:/keys:ro
    depends_on:
      broker-keys: {condition: service_completed_successfully}

volumes:
  # In memory: the secrets of a run never reach a disk.
  credentials:
    driver_opts: {type: tmpfs, device: tmpfs, o: mode=1777}
  broker-keys:
  prometheus:
