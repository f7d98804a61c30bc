name: ship-sync

services:
  postgres:
    build: { context: .., dockerfile: docker/Dockerfile, target: postgres }
    environment:
      POSTGRES_DB: app
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      SHIP_NODE_PASSWORD: ${SHIP_NODE_PASSWORD:?}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1"]
      interval: 2s
      retries: 30

  fanout:
    build: { context: .., dockerfile: docker/Dockerfile, target: fanout }
    environment:
      DATABASE_URL: postgres://ship_node:${SHIP_NODE_PASSWORD:?}@postgres/app?sslmode=disable
      SHIP_JWT_SECRET: ${SHIP_JWT_SECRET:-}
      SHIP_JWKS_URL: ${SHIP_JWKS_URL:-}
    ports: ["127.0.0.1:4700:4700"]
    depends_on:
      postgres: { condition: service_healthy }
    read_only: true
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  data:
