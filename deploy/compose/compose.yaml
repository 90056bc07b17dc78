# Two bridges that form one, on a NATS cluster of three. Put your upstreams in
# bridge.yaml, and then:
#
#   export APP_TOKEN=$(openssl rand -hex 24) ADMIN_TOKEN=$(openssl rand -hex 24)
#   docker compose up --build
#
# The bridges are at http://127.0.0.1:8701 and :8702. NATS has no published port.
name: bridge

x-nats: &nats
  image: nats:2.15-alpine
  restart: unless-stopped
  configs:
    - {source: nats, target: /etc/nats/cluster.conf}
  healthcheck:
    test: [CMD, wget, -q, --spider, "http://127.0.0.1:8222/healthz"]
    interval: 2s
    retries: 30

x-bridge: &bridge
  build: ../..
  restart: unless-stopped
  command: [serve, --config, /etc/bridge/bridge.yaml]
  configs:
    - {source: bridge, target: /etc/bridge/bridge.yaml}
  environment:
    APP_TOKEN: ${APP_TOKEN:?set it to a long random text}
    ADMIN_TOKEN: ${ADMIN_TOKEN:?set it to a long random text}
  depends_on:
    nats-1: {condition: service_healthy}
    nats-2: {condition: service_healthy}
    nats-3: {condition: service_healthy}
  read_only: true
  cap_drop: [ALL]
  stop_grace_period: 30s # Calls in flight get 25 s.

services:
  nats-1:
    <<: *nats
    command: [--config, /etc/nats/cluster.conf, --name, nats-1]
    volumes: ["nats-1:/data"]
  nats-2:
    <<: *nats
    command: [--config, /etc/nats/cluster.conf, --name, nats-2]
    volumes: ["nats-2:/data"]
  nats-3:
    <<: *nats
    command: [--config, /etc/nats/cluster.conf, --name, nats-3]
    volumes: ["nats-3:/data"]
  bridge-1:
    <<: *bridge
    ports: ["127.0.0.1:8701:8700"]
  bridge-2:
    <<: *bridge
    ports: ["127.0.0.1:8702:8700"]

configs:
  nats: {file: nats.conf}
  bridge: {file: bridge.yaml}

volumes:
  nats-1:
  nats-2:
  nats-3:
