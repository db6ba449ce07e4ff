# A gateway and workers on a three-node NATS cluster. In this directory:
#
#   for user in ROUTE GATEWAY WORKER OPERATOR VIEWER; do echo "${user}_PASSWORD=$(openssl rand -hex 24)"; done > .env
#   docker compose up --detach --scale worker=3
#   docker compose run --rm operator run --scratch -- hostname
#
# The bus has no TLS, so it stays on an internal network and publishes no port.

x-nats: &nats
  image: nats:2
  command: ["--config", "/etc/nats/nats-cluster.conf"]
  restart: unless-stopped
  networks: [bus]
  volumes:
    - ./nats-cluster.conf:/etc/nats/nats-cluster.conf:ro
    - ./nats-users.conf:/etc/nats/nats-users.conf:ro
  # The server reads each as a value of its own configuration, hence the inner quotes.
  environment:
    ROUTE_PASSWORD: '"${ROUTE_PASSWORD:?}"'
    GATEWAY_PASSWORD: '"${GATEWAY_PASSWORD:?}"'
    WORKER_PASSWORD: '"${WORKER_PASSWORD:?}"'
    OPERATOR_PASSWORD: '"${OPERATOR_PASSWORD:?}"'
    VIEWER_PASSWORD: '"${VIEWER_PASSWORD:?}"'
    ROUTES: >-
      ["nats://route:${ROUTE_PASSWORD}@nats1:6222",
      "nats://route:${ROUTE_PASSWORD}@nats2:6222",
      "nats://route:${ROUTE_PASSWORD}@nats3:6222"]

x-drover: &drover
  image: drover
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  networks: [bus, default]
  volumes:
    - ./compose.toml:/var/lib/drover/config.toml:ro

services:
  nats1: *nats
  nats2: *nats
  nats3: *nats

  gateway:
    <<: *drover
    command: [gateway]
    restart: unless-stopped
    environment:
      DROVER_NATS_URL: nats://gateway:${GATEWAY_PASSWORD}@nats1,nats://nats2,nats://nats3
    volumes:
      - ledger:/var/lib/drover
      - ./compose.toml:/var/lib/drover/config.toml:ro

  # Stopping a container ends its commands, so first run `workers drain`.
  worker:
    <<: *drover
    command: [worker]
    restart: unless-stopped
    environment:
      DROVER_NATS_URL: nats://worker:${WORKER_PASSWORD}@nats1,nats://nats2,nats://nats3

  operator:
    <<: *drover
    profiles: [commands]
    command: [status]
    environment:
      DROVER_NATS_URL: nats://operator:${OPERATOR_PASSWORD}@nats1,nats://nats2,nats://nats3

networks:
  bus:
    internal: true

volumes:
  ledger:
