# docker compose --profile monitoring up
#
# Compose reads the variables of every profile, so a missing one is refused by the container that
# needs it. Both services listen on loopback only.
services:
  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    environment:
      SOLQ_API_KEY: ${SOLQ_API_KEY:-}
    # Prometheus reads a key from a file, but not from a variable.
    entrypoint:
      - /bin/sh
      - -ec
      - |
        umask 077
        printf %s "$${SOLQ_API_KEY:?Set SOLQ_API_KEY}" > /tmp/solq-api-key
        exec /bin/prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus-data:/prometheus

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    depends_on: [prometheus]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/solq.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    # Without a password, Grafana would fall back on its well-known one.
    entrypoint:
      - /bin/sh
      - -ec
      - |
        : "$${GF_SECURITY_ADMIN_PASSWORD:?Set GRAFANA_PASSWORD}"
        exec /run.sh
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/solq.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/solq.yml:ro
      - ./grafana/solq.json:/etc/grafana/dashboards/solq.json:ro
      - grafana-data:/var/lib/grafana

volumes:
  prometheus-data:
  grafana-data:
