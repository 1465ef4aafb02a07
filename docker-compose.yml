# docker compose up -d                      the API on http://127.0.0.1:8000, a CPU worker, Redis and PostgreSQL
# docker compose --profile cuda up -d       a GPU worker as well
# docker compose exec api crashlab token create NAME --role admin
name: crashlab

x-crashlab: &crashlab
  build: .
  restart: unless-stopped
  security_opt: [no-new-privileges]
  logging: &logging
    driver: local
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

x-addresses: &addresses
  CRASHLAB_DATABASE_URL_FILE: /secrets/database-url
  CRASHLAB_REDIS_URL_FILE: /secrets/redis-url

x-worker: &worker
  <<: *crashlab
  # Access to the Docker socket is equivalent to root on the host anyway.
  user: root
  init: true
  stop_grace_period: 1m
  environment:
    <<: *addresses
    CRASHLAB_SANDBOX: docker
    CRASHLAB_CACHE: ${CRASHLAB_HOST_CACHE:-/var/cache/crashlab}
    CRASHLAB_IMAGE: ${CRASHLAB_IMAGE:-}
    CRASHLAB_WINE_IMAGE: ${CRASHLAB_WINE_IMAGE:-}
    CRASHLAB_DOCKER_RUNTIME: ${CRASHLAB_DOCKER_RUNTIME:-}
    CRASHLAB_MEMORY: ${CRASHLAB_MEMORY:-}
    # These are passed on only if they are set. An empty CUDA_VISIBLE_DEVICES would hide every GPU.
    CRASHLAB_PYTHON_INDEXES:
    CRASHLAB_PROJECT_INDEXES:
    CUDA_VISIBLE_DEVICES:
  volumes:
    - secrets:/secrets:ro
    - ${CRASHLAB_ENGINE_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    # The engine mounts toolchains into sandboxes from its own host, so the path is the same on both sides.
    - ${CRASHLAB_HOST_CACHE:-/var/cache/crashlab}:${CRASHLAB_HOST_CACHE:-/var/cache/crashlab}

services:
  # Generates random passwords at the first start, and then exits.
  secrets:
    image: ${CRASHLAB_IMAGE:-debian:bookworm-slim}
    network_mode: none
    environment:
      POSTGRES_ADDRESS: postgres:5432
      REDIS_ADDRESS: redis:6379
    volumes: [secrets:/secrets]
    working_dir: /secrets
    command:
      - sh
      - -ec
      - |
        for file in postgres-password redis-password; do
          test -s $$file || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >$$file
        done
        echo "postgresql://crashlab:$$(cat postgres-password)@$$POSTGRES_ADDRESS/crashlab" >database-url
        echo "redis://:$$(cat redis-password)@$$REDIS_ADDRESS" >redis-url
        echo "requirepass $$(cat redis-password)" >redis.conf

  api:
    <<: *crashlab
    command: crashlab serve --no-worker --host 0.0.0.0 --port 8000
    cap_drop: [ALL]
    ports: ["${CRASHLAB_LISTEN:-127.0.0.1:8000}:8000"]
    environment:
      <<: *addresses
      CRASHLAB_TOKEN: ${CRASHLAB_TOKEN:-}
    volumes:
      - secrets:/secrets:ro
      - home:/var/lib/crashlab

  worker:
    <<: *worker
    command: crashlab worker --queues cpu

  cuda-worker:
    <<: *worker
    profiles: [cuda]
    command: crashlab worker --queues cuda
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    logging: *logging
    # Persistence is disabled, because the database is the source of truth.
    command: [redis-server, /secrets/redis.conf, --save, ""]
    volumes: [secrets:/secrets:ro]
    depends_on: &secrets
      secrets: {condition: service_completed_successfully}

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    logging: *logging
    environment:
      POSTGRES_USER: crashlab
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes:
      - secrets:/secrets:ro
      - database:/var/lib/postgresql/data
    healthcheck:
      # Uses TCP, because the temporary server that initializes a new database listens only on a socket.
      test: pg_isready --host 127.0.0.1 --username crashlab
      interval: 2s
      retries: 60
    depends_on: *secrets

volumes:
  secrets:
  home:
  database:
