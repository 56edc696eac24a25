# Two Contrail replicas on PostgreSQL, behind nginx. This file is untested: it has never been run by a Docker engine.
name: contrail

x-replica: &replica
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 35s
  environment:
    CONTRAIL_STORE: postgresql://contrail@database:5432/contrail
    PGPASSWORD: &password ${CONTRAIL_DATABASE_PASSWORD:?choose a password for the lineage database}
  depends_on:
    database:
      condition: service_healthy

services:
  contrail-1: *replica
  contrail-2: *replica

  balancer:
    image: nginx:stable
    restart: unless-stopped
    ports:
      - ${CONTRAIL_ADDRESS:-127.0.0.1:5000}:5000
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    # nginx looks up the replicas' addresses only when it starts.
    depends_on:
      contrail-1: {condition: service_healthy, restart: true}
      contrail-2: {condition: service_healthy, restart: true}

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: contrail
      POSTGRES_PASSWORD: *password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, contrail]
      interval: 5s
      retries: 20

volumes:
  database:
