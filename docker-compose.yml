# Gearbox on one host. docs/deploy.md shows how to write the .env file with its secrets.
name: gearbox

x-image: &image
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 60s

x-settings: &settings
  GEARBOX_MASTER_KEY: ${GEARBOX_MASTER_KEY:?set it in .env}
  REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379
  DATABASE_URL: postgres://gearbox:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/gearbox
  QDRANT_URL: http://qdrant:6333
  QDRANT_API_KEY: ${QDRANT_API_KEY:?set it in .env}
  OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318

x-engine: &engine
  <<: *image
  # Any other setting, such as a model and its key.
  env_file: [{ path: .env, required: false }]
  # In a container, localhost is the container. This names the host, for a model server that runs there.
  extra_hosts: ['host.docker.internal:host-gateway']
  volumes: ['data:/data']
  depends_on:
    redis: { condition: service_healthy }
    postgres: { condition: service_healthy }
    qdrant: { condition: service_healthy }

x-worker: &worker
  <<: *engine
  environment:
    <<: *settings
    GEARBOX_WORKER_PORT: '8081'
    GEARBOX_DRAIN_SECONDS: '110'
  stop_grace_period: 120s
  healthcheck:
    <<: *health
    test: [CMD, node, -e, "fetch('http://127.0.0.1:8081/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

services:
  api:
    <<: *engine
    command: [api]
    environment:
      <<: *settings
      # The port inside the container. GEARBOX_PUBLISH chooses the host's.
      GEARBOX_PORT: '8080'
      GEARBOX_ADMIN_KEY: ${GEARBOX_ADMIN_KEY:?set it in .env}
    ports: ['${GEARBOX_PUBLISH:-127.0.0.1:8080}:8080']
    healthcheck:
      <<: *health
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

  llm:
    <<: *worker
    command: [worker, --pools, llm]
  tool:
    <<: *worker
    command: [worker, --pools, tool]
    # npx installs a stdio server in the home folder and runs it from there.
    tmpfs: [/tmp, '/home/node:exec,uid=1000,gid=1000']
  ingest:
    <<: *worker
    command: [worker, --pools, ingest]
  retrieve:
    <<: *worker
    command: [worker, --pools, retrieve]

  wiki:
    <<: *image
    command: [wiki-mcp, --wiki, /wiki, --port, '8090']
    environment:
      GEARBOX_WIKI_TOKEN: ${GEARBOX_WIKI_TOKEN:?set it in .env}
    volumes: ['${GEARBOX_WIKI_DIR:-./docs}:/wiki:ro']
    healthcheck:
      <<: *health
      test: [CMD, node, -e, "fetch('http://127.0.0.1:8090/healthz').then(({ ok }) => process.exit(ok ? 0 : 1))"]

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD:?set it in .env}
      - --appendonly
      - 'yes'
      - --appendfsync
      - always
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in .env}
    volumes: ['redis:/data']
    healthcheck:
      <<: *health
      test: [CMD, sh, -c, 'redis-cli -h 127.0.0.1 ping | grep -q PONG']

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    command: [postgres]
    environment:
      POSTGRES_USER: gearbox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ['postgres:/var/lib/postgresql/data']
    healthcheck:
      <<: *health
      # Over TCP, since the server that sets up a new volume listens only on its socket.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, gearbox]

  qdrant:
    image: qdrant/qdrant:v1.18.0
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?set it in .env}
      QDRANT__TELEMETRY_DISABLED: 'true'
    volumes: ['qdrant:/qdrant/storage']
    healthcheck:
      <<: *health
      # The image has neither curl nor wget.
      test: [CMD, bash, -c, 'exec 3<>/dev/tcp/127.0.0.1/6333']

  jaeger:
    image: jaegertracing/jaeger:2.10.0
    restart: unless-stopped
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    healthcheck:
      <<: *health
      test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:13133/status']

volumes:
  data:
  redis:
  postgres:
  qdrant:
