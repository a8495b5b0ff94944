# `docker compose up` in this folder serves http://127.0.0.1:8000; `--scale worker=8` adds workers.
# To listen beyond loopback, set LANEWISE_LISTEN=0.0.0.0 and LANEWISE_API_KEYS. See docs/deployment.md.
name: lanewise

x-settings: &settings
  LANEWISE_BROKER_URL: redis://broker:6379/0
  LANEWISE_BROKER_PASSWORD: ${BROKER_PASSWORD:-lanewise}
  LANEWISE_S3_ENDPOINT: http://s3:8333
  LANEWISE_S3_ACCESS_KEY: lanewise
  LANEWISE_S3_SECRET_KEY: ${STORE_PASSWORD:-lanewise}
  LANEWISE_CACHE_BYTES: ${LANEWISE_CACHE_BYTES:-4000000000}

x-lanewise: &lanewise
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  read_only: true
  tmpfs: ["/tmp:size=256m"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    broker: {condition: service_healthy}
    s3: {condition: service_healthy}

services:
  api:
    <<: *lanewise
    # It needs no key only while its port is published on loopback.
    command: serve ${LANEWISE_LISTEN:+--no-allow-unauthenticated}
    environment:
      <<: *settings
      LANEWISE_ALLOW_UNAUTHENTICATED: "true"
      LANEWISE_API_KEYS: ${LANEWISE_API_KEYS:-}
      LANEWISE_ALLOWED_HOSTS: ${LANEWISE_ALLOWED_HOSTS:-}
      LANEWISE_CPU_TARGET: ${LANEWISE_CPU_TARGET:-}
    ports: ["${LANEWISE_LISTEN:-127.0.0.1}:${LANEWISE_PORT:-8000}:8000"]
    networks: [default, private]
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 8s
      start_period: 60s
    deploy:
      resources:
        limits: {cpus: "1", memory: 1g, pids: 256}

  worker:
    <<: *lanewise
    command: worker
    environment: *settings
    networks: [private]
    healthcheck:
      test: [CMD, lanewise, worker, --check]
      interval: 30s
      timeout: 20s
      start_period: 60s
    deploy:
      replicas: 2
      resources:
        # Above the limit of one compile, so that the service refuses a request before the kernel kills the worker.
        limits: {cpus: "1", memory: 3g, pids: 256}

  broker:
    image: valkey/valkey:8.1
    # An accepted job is on disk, and nothing is evicted.
    command:
      [valkey-server, --requirepass, "${BROKER_PASSWORD:-lanewise}", --appendonly, "yes", --appendfsync, always,
       --maxmemory, 1gb, --maxmemory-policy, noeviction]
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:-lanewise}
    volumes: ["broker:/data"]
    networks: [private]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 30s
    deploy:
      resources:
        limits: {cpus: "1", memory: 2g}

  store:
    image: chrislusf/seaweedfs:4.18
    # Of SeaweedFS's ports only the S3 one asks for keys, and it cannot open that one alone. So it has no network,
    # and `s3` relays to its socket.
    command: >-
      server -dir=/data -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -s3.localSocket=/data/s3.sock -s3.port.iceberg=0
      -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024
      -master.volumePreallocate=false -volume.max=32
    environment:
      AWS_ACCESS_KEY_ID: lanewise
      AWS_SECRET_ACCESS_KEY: ${STORE_PASSWORD:-lanewise}
    volumes: ["store:/data"]
    network_mode: none
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8333/healthz"]
      interval: 5s
      start_period: 60s
    deploy:
      resources:
        limits: {cpus: "1", memory: 1g}

  s3:
    <<: *lanewise
    entrypoint: [socat]
    command: ["TCP-LISTEN:8333,fork,reuseaddr,nodelay,backlog=256", "UNIX-CONNECT:/data/s3.sock"]
    # The socket belongs to the store's user.
    user: root
    cap_add: [DAC_OVERRIDE]
    volumes: ["store:/data:ro"]
    networks: [private]
    depends_on:
      store: {condition: service_healthy}
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8333/healthz')"]
      interval: 5s
      start_period: 30s
    deploy:
      resources:
        limits: {cpus: "1", memory: 512m, pids: 1024}

networks:
  private:
    internal: true

volumes:
  broker:
  store:
