# streamd beside Prometheus and Grafana: docker compose up --build
#
# All three use the host's network, so that a generator on 127.0.0.1 is in reach, viewers keep their own addresses, and
# WebRTC needs no published ports. Each listens on loopback only. docs/tutorial.md goes on from there.

services:
  streamd:
    build:
      context: .
      dockerfile: Containerfile
    command: [run, --config, /etc/streamd/streamd.toml]
    network_mode: host
    init: true
    restart: unless-stopped
    ulimits:
      nofile: 65536
    environment:                     # passed on from your shell, or from a file named .env, if they are set
      - STREAMD_ADMIN_TOKEN
      - H3_API_KEY
      - MODERATION_KEY
      - YOUTUBE_API_KEY
      - STREAM_KEY
      - BOT_TOKEN
      - ALERT_URLS
      - ALERT_WEBHOOK
      - HEARTBEAT_URL
      - MQTT_PASSWORD
      - FAL_KEY
    volumes:
      - ./config:/etc/streamd:ro
      - streamd:/var/lib/streamd

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    network_mode: host
    restart: unless-stopped
    volumes:
      - ./config/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./config/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    network_mode: host
    restart: unless-stopped
    environment:
      - GF_SERVER_HTTP_ADDR=127.0.0.1
    volumes:
      - ./config/grafana/datasources:/etc/grafana/provisioning/datasources:ro
      - ./config/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./config/grafana.json:/etc/grafana/dashboards/streamd.json:ro
      - grafana:/var/lib/grafana

volumes:
  streamd:
  prometheus:
  grafana:
