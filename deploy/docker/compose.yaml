# Two replicas on one PostgreSQL, at 127.0.0.1:7171 and 127.0.0.1:7172. In this folder:
#
#   mkdir config
#   allot token admin --role write --tokens config/tokens && chmod 644 config/tokens
#   POSTGRES_PASSWORD=... docker compose up --build

x-replica: &replica
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
  environment:
    ALLOT_DATABASE: postgres://allot@postgres/allot
    ALLOT_TOKENS: /etc/allot/tokens
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password of your choice}
  volumes: ["./config:/etc/allot:ro"]
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  # The server gives requests 20 s to end, and Docker would kill it after 10.
  stop_grace_period: 30s
  depends_on:
    postgres: {condition: service_healthy}

services:
  allot-1:
    <<: *replica
    ports: ["127.0.0.1:7171:7171"]
  allot-2:
    <<: *replica
    ports: ["127.0.0.1:7172:7171"]
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: allot
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a password of your choice}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=allot]
      interval: 2s
      retries: 30

volumes:
  postgres:
