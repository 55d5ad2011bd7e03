# Team mode on one host. Put POSTGRES_PASSWORD (letters and digits) and any TURNOUT_* variables in docker/.env.
name: turnout

x-turnout: &turnout
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  env_file: .env
  environment:
    TURNOUT_DATABASE_URL: postgres://turnout:${POSTGRES_PASSWORD:?Set it in docker/.env}@postgres/turnout
    TURNOUT_REDIS_URL: redis://redis:6379/0
    TURNOUT_LOG_FORMAT: ${TURNOUT_LOG_FORMAT:-json}
    TURNOUT_STOP_SECONDS: ${TURNOUT_STOP_SECONDS:-30}
    # A proxy on this host reaches the published port from the gateway of the network below.
    TURNOUT_TRUSTED_PROXIES: ${TURNOUT_TRUSTED_PROXIES:-172.29.80.1}
  # The secret key, the embedding model, and usage records on their way into the database.
  volumes: ["data:/data"]
  depends_on:
    init: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

services:
  init:
    <<: *turnout
    command: [turnout, init]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  web:
    <<: *turnout
    command: [turnout, web, --host, 0.0.0.0]
    # For a TLS proxy on this host, such as nginx with nginx.conf.
    ports: ["127.0.0.1:8000:8000"]
    # Only a backstop: Turnout ends by itself, at the latest after TURNOUT_STOP_SECONDS.
    stop_grace_period: 1h
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=4)"]
      interval: 10s
      start_period: 2m

  worker:
    <<: *turnout
    command: [turnout, worker]

  beat:
    <<: *turnout
    command: [turnout, beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: turnout
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it in docker/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first sets the database up listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, turnout]
      interval: 2s
      retries: 30

  redis:
    image: redis:7
    restart: unless-stopped
    # Nothing in Redis needs to outlast it.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

networks:
  default:
    ipam:
      config: [{subnet: 172.29.80.0/24, gateway: 172.29.80.1}]

volumes:
  data:
  postgres:
