# A whole deployment on one host. Run ./build, and then `docker compose up -d` here. See ../docs/containers.md.

x-environment: &environment
  THRONG_STORAGE_CHECKPOINTS: /checkpoints
  # Where the network has no multicast, set it to `balancer,standby`.
  THRONG_BUS_PEERS: ${THRONG_BUS_PEERS:-}

x-volumes:
  - &rules ${THRONG_RULES:-../config-repo}:/repo:ro
  - &checkpoints checkpoints:/checkpoints
  # The gateways share it, so that they have one certificate. The balancers keep the rules' results there.
  - &data data:/data

x-member: &member
  image: ${THRONG_IMAGE:-throng}
  pull_policy: never
  environment: *environment
  volumes: [*rules, *checkpoints]
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  gateway-1:
    <<: *member
    command: gateway --name gateway-1
    volumes: [*rules, *checkpoints, *data]
    ports: ["${THRONG_PUBLISH:-127.0.0.1}:${THRONG_PORT_1:-4747}:4747/udp"]

  gateway-2:
    <<: *member
    command: gateway --name gateway-2
    volumes: [*rules, *checkpoints, *data]
    ports: ["${THRONG_PUBLISH:-127.0.0.1}:${THRONG_PORT_2:-4748}:4747/udp"]

  node:
    <<: *member
    command: node
    deploy:
      replicas: 3

  # The older of the two decides.
  balancer:
    <<: *member
    command: balancer
    hostname: balancer
    volumes: [*rules, *checkpoints, *data]

  standby:
    <<: *member
    command: balancer
    hostname: standby
    volumes: [*rules, *checkpoints, *data]

  # To deploy rules and draw fences there, let the user 65532 write to the repository, and set THRONG_RULES_MODE=rw.
  console:
    <<: *member
    command: console --name console
    volumes: ["${THRONG_RULES:-../config-repo}:/repo:${THRONG_RULES_MODE:-ro}", *checkpoints, *data]
    ports: ["${THRONG_PUBLISH:-127.0.0.1}:${THRONG_PORT_CONSOLE:-4780}:4780"]

  simulator:
    <<: *member
    command: sim attractor --nodes 300 --attractors 3 --period 5s --duration 1d
    healthcheck:
      disable: true
    depends_on:
      gateway-1: {condition: service_healthy}
      gateway-2: {condition: service_healthy}

  # For commands, as in `docker compose run --rm throng status`.
  throng:
    <<: *member
    profiles: [tools]
    volumes: [*rules, *checkpoints, "data:/data"]
    restart: "no"
    # The first process of a container ignores Ctrl-C unless it handles it.
    init: true
    healthcheck:
      disable: true

volumes:
  checkpoints:
  data:
