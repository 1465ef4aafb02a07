# For an engine without bridge networks or registry access: uses host networking and local images.
x-crashlab: &crashlab
  network_mode: host
  build:
    network: host
    args: {BASE: crashlab-test-base}

services:
  secrets:
    environment:
      POSTGRES_ADDRESS: 127.0.0.1:${POSTGRES_PORT}
      REDIS_ADDRESS: 127.0.0.1:${REDIS_PORT}
  api:
    <<: *crashlab
    image: crashlab-test
    command: crashlab serve --no-worker --port ${API_PORT}
    ports: !reset []
  worker:
    <<: *crashlab
    image: crashlab-test
    # Avoids downloading gdb into the empty toolchain cache.
    environment: {CRASHLAB_DEBUGGER: "false"}
  redis:
    image: crashlab-test-servers
    network_mode: host
    command: [redis-server, /secrets/redis.conf, --save, "", --bind, 127.0.0.1, --port, "${REDIS_PORT}"]
  postgres:
    image: crashlab-test-servers
    network_mode: host
    user: postgres
    command: start-postgres
    environment:
      PGPORT: ${POSTGRES_PORT}
