# A team's server, behind Caddy for HTTPS. docs/team.md has the steps.
name: team-memory

services:
  database:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: [data:/var/lib/postgresql]
    healthcheck:
      test: [CMD, pg_isready, -h, localhost, -U, postgres]
      interval: 2s
      retries: 30

  server:
    build: { context: .., dockerfile: deploy/Dockerfile }
    restart: unless-stopped
    command: [team, serve, --database, "postgres://postgres@database", --listen, ":7411"]
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD}
    stop_grace_period: 25s
    depends_on:
      database: { condition: service_healthy }

  https:
    image: caddy:2
    restart: unless-stopped
    command: [caddy, reverse-proxy, --from, "${DOMAIN:?set it in deploy/.env}", --to, "server:7411"]
    ports: ["80:80", "443:443"]
    volumes: [certificates:/data]

volumes:
  data:
  certificates:
