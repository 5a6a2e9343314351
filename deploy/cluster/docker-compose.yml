# Three NATS servers, three workers, two sinks, PostgreSQL and Prometheus. See docs/compose.md.
#
#   cd deploy/cluster
#   docker compose up -d
#   docker compose exec sink dashboard-link

x-lasting: &lasting
  restart: unless-stopped
  logging: {driver: json-file, options: {max-size: 10m, max-file: "3"}}
  depends_on:
    setup: {condition: service_completed_successfully}

x-nats: &nats
  <<: *lasting
  image: ${NATS_IMAGE:-nats:2.15-alpine}
  command: [nats-server, --config, /etc/nats/cluster.conf]
  healthcheck: {test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"], interval: 5s, start_period: 5m}
x-nats-mounts:
  - &nats-settings ../nats.conf:/etc/nats/nats.conf:ro
  - &cluster-settings ./nats.conf:/etc/nats/cluster.conf:ro
  - &nats-secrets secrets:/etc/nats/secrets:ro

x-image: &image
  image: ${BUFFET_IMAGE:-buffet:local}
  pull_policy: never
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  BUFFET_NATS: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
  BUFFET_MONITOR: 0.0.0.0:9100
  BUFFET_OUT: /data
  BUFFET_DATABASE: postgres://buffet@postgres/buffet

# The services wait for a quorum by themselves, so they start while any one server is down.
x-service: &service
  <<: [*lasting, *image]
  environment: *environment
  volumes: ["secrets:/secrets:ro"]
  healthcheck: {test: [CMD, infer, --probe], interval: 5s, timeout: 10s, start_period: 2m}

x-sink: &sink
  <<: *service
  command: [sink]
  volumes: ["secrets:/secrets:ro", "results:/data"]
  depends_on:
    postgres: {condition: service_healthy}

services:
  setup:
    <<: *image
    pull_policy: build
    build:
      context: ../..
      args: [GO_IMAGE, BASE_IMAGE, VERSION]
    command: [make-secrets, nats1, nats2, nats3]
    volumes: ["secrets:/secrets"]

  nats1:
    <<: *nats
    hostname: nats1
    volumes: [*nats-settings, *cluster-settings, *nats-secrets, "nats1:/data"]
  nats2:
    <<: *nats
    hostname: nats2
    volumes: [*nats-settings, *cluster-settings, *nats-secrets, "nats2:/data"]
  nats3:
    <<: *nats
    hostname: nats3
    volumes: [*nats-settings, *cluster-settings, *nats-secrets, "nats3:/data"]

  postgres:
    <<: *lasting
    image: ${POSTGRES_IMAGE:-postgres:17-alpine}
    environment:
      POSTGRES_USER: buffet
      POSTGRES_DB: buffet
      POSTGRES_PASSWORD_FILE: /secrets/PGPASSWORD
    volumes: ["secrets:/secrets:ro", "postgres:/var/lib/postgresql/data"]
    # Over TCP, since the image first starts a passing server on its socket alone.
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1, --username=buffet], interval: 2s, start_period: 5m}

  plant:
    <<: *service
    command: [buffet, simulate, --rows=0, "--rate=${PLANT_RATE:-20}"]
    depends_on:
      ingest: {condition: service_healthy}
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
    deploy: {replicas: 3}

  # Either sink can store every feed. Only one can have the dashboard's port.
  sink:
    <<: *sink
    environment:
      <<: *environment
      BUFFET_DASHBOARD: 0.0.0.0:8080
      DASHBOARD_PORT: ${DASHBOARD_PORT:-8080}
    ports: ["127.0.0.1:${DASHBOARD_PORT:-8080}:8080"]
  sink2: *sink

  prometheus:
    <<: *lasting
    image: ${PROMETHEUS_IMAGE:-prom/prometheus:v3.5.0}
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - secrets:/secrets:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    healthcheck: {test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9090/-/ready"], interval: 5s, start_period: 5m}

volumes:
  secrets:
  nats1:
  nats2:
  nats3:
  postgres:
  results:
  prometheus:
