# A simulated plant and the whole pipeline on one machine. See docs/compose.md.
#
#   docker compose up -d
#   docker compose exec sink dashboard-link

x-lasting: &lasting
  restart: unless-stopped
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}

x-image: &image
  image: ${BUFFET_IMAGE:-buffet:local}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  BUFFET_NATS: nats://nats:4222
  BUFFET_MONITOR: "9100"

x-service: &service
  <<: [*lasting, *image]
  environment: *environment
  volumes: ["secrets:/secrets:ro"]
  depends_on:
    nats: {condition: service_healthy}
  healthcheck: {test: [CMD, infer, --probe], interval: 5s, timeout: 10s, start_period: 1m}

services:
  setup:
    <<: *image
    pull_policy: build
    build:
      context: .
      args: [GO_IMAGE, BASE_IMAGE, VERSION]
    command: [make-secrets]
    volumes: ["secrets:/secrets"]

  nats:
    <<: *lasting
    image: ${NATS_IMAGE:-nats:2.15-alpine}
    command: [nats-server, --config, /etc/nats/nats.conf]
    volumes:
      - ./deploy/nats.conf:/etc/nats/nats.conf:ro
      - secrets:/etc/nats/secrets:ro
      - nats:/data
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck: {test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"], interval: 2s, start_period: 5m}

  plant:
    <<: *service
    command: [buffet, simulate, --rows=0, "--rate=${PLANT_RATE:-20}"]
    healthcheck: {disable: true}

  ingest:
    <<: *service
    command: [ingest]
    environment:
      <<: *environment
      BUFFET_LISTEN: 0.0.0.0:8086
    ports: ["127.0.0.1:${INGEST_PORT:-8086}:8086"]

  infer:
    <<: *service
    command: [infer]
    deploy: {replicas: 2}

  sink:
    <<: *service
    command: [sink]
    environment:
      <<: *environment
      BUFFET_OUT: /data
      BUFFET_DASHBOARD: 0.0.0.0:8080
      DASHBOARD_PORT: ${DASHBOARD_PORT:-8080}
    volumes: ["secrets:/secrets:ro", "results:/data"]
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8080}:8080"]

volumes:
  secrets:
  nats:
  results:
