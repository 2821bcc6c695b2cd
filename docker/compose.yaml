# Oakgall with PostgreSQL on one machine:
#
#   export OAKGALL_FIRST_KEY=$(openssl rand -hex 32) POSTGRES_PASSWORD=$(openssl rand -hex 32)
#   docker compose -f docker/compose.yaml up --build
#
# Keep both values: the database is created with that password, and the key is your first API key.
# With WORKER_IMAGE=trainer the worker has torch, and collections can fine-tune their recognisers.
name: oakgall

x-hardened: &hardened
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  target: service

x-service: &service
  <<: *hardened
  tmpfs: [/tmp]
  networks: [services]

x-front: &front
  <<: *hardened
  build: {<<: *build, target: gateway, args: {ROLE: gateway}}
  networks: [default, services, database]
  # Uploads pass through /tmp, so it is a volume and not memory.
  volumes: ["blobs:/data", /tmp]
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    OAKGALL_FIRST_KEY: ${OAKGALL_FIRST_KEY:?set it to 32 or more random characters}
    OAKGALL_DATABASE_URL: postgresql://oakgall:${POSTGRES_PASSWORD:?set it to random letters and digits}@postgres/oakgall
    OAKGALL_STORAGE_URL: file:///data/blobs
    OAKGALL_ENHANCEMENT_ADDRESS: enhancement:50051
    OAKGALL_BINARIZATION_ADDRESS: binarization:50051
    OAKGALL_LAYOUT_ADDRESS: layout:50051
    OAKGALL_HTR_ADDRESS: htr:50051
    OAKGALL_DATING_ADDRESS: dating:50051
    OAKGALL_WRITER_ADDRESS: writer:50051

services:
  gateway: {<<: *front, ports: ["127.0.0.1:8080:8080"]}
  worker:
    <<: *front
    command: [worker]
    build: {<<: *build, target: "${WORKER_IMAGE:-gateway}", args: {ROLE: "${WORKER_IMAGE:-gateway}"}}
  enhancement: {<<: *service, build: {<<: *build, args: {ROLE: enhancement}}}
  binarization: {<<: *service, build: {<<: *build, args: {ROLE: binarization}}}
  layout: {<<: *service, build: {<<: *build, args: {ROLE: layout}}}
  htr: {<<: *service, build: {<<: *build, args: {ROLE: htr}}}
  dating: {<<: *service, build: {<<: *build, args: {ROLE: dating}}}
  writer: {<<: *service, build: {<<: *build, args: {ROLE: writer}}}
  postgres:
    image: postgres:17
    restart: unless-stopped
    networks: [database]
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: oakgall
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck: {test: [CMD, pg_isready, -h, 127.0.0.1, -U, oakgall], interval: 2s, retries: 30}

networks:
  services: {internal: true}
  database: {internal: true}

volumes:
  blobs:
  database:
