# Kafka, MinIO and three instances of edge, to try on one machine:
#
#   docker compose -f deploy/compose.yaml up --build
#   curl -H 'Authorization: Bearer try-edge-on-one-machine' localhost:8080/stores
#
# The secrets here are public, so only loopback ports are published.
name: edge

x-edge: &edge
  build: ..
  command: [run, /etc/edge/shop.yaml]
  volumes:
    - ../internal/cli/dev/shop.yaml:/etc/edge/shop.yaml:ro
  depends_on:
    topic: {condition: service_completed_successfully}
    minio: {condition: service_started}
  restart: on-failure
  stop_grace_period: 90s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-settings: &settings
  EDGE_BROKERS: kafka:9092
  EDGE_SNAPSHOTS: s3://edge/snapshots
  EDGE_S3_ENDPOINT: http://minio:9000
  AWS_ACCESS_KEY_ID: edge
  AWS_SECRET_ACCESS_KEY: edge-secret
  EDGE_TOKEN: try-edge-on-one-machine
  EDGE_ROUTE: proxy # the host can't follow a redirect to a container's name
  EDGE_INGEST: "true"
  EDGE_MEMORY: 256MiB

services:
  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0

  topic:
    image: apache/kafka:4.4.0
    depends_on: [kafka]
    entrypoint: [/opt/kafka/bin/kafka-topics.sh]
    command: [--bootstrap-server, "kafka:9092", --create, --if-not-exists, --topic, orders, --partitions, "6"]

  minio:
    image: ${MINIO_IMAGE:-minio/minio}
    entrypoint: [sh, -c, "mkdir -p /data/edge && exec minio server /data"] # a folder is a bucket
    environment:
      MINIO_ROOT_USER: edge
      MINIO_ROOT_PASSWORD: edge-secret
      MINIO_UPDATE: "off"

  edge1:
    <<: *edge
    environment: {<<: *settings, EDGE_ADVERTISE: "http://edge1:8080"}
    ports: ["127.0.0.1:8080:8080"]
  edge2:
    <<: *edge
    environment: {<<: *settings, EDGE_ADVERTISE: "http://edge2:8080"}
    ports: ["127.0.0.1:8081:8080"]
  edge3:
    <<: *edge
    environment: {<<: *settings, EDGE_ADVERTISE: "http://edge3:8080"}
    ports: ["127.0.0.1:8082:8080"]
