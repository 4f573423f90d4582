# The daemon beside one application, which shares memory with it:
#   APPLICATION=YOUR-IMAGE docker compose -f deploy/compose.sidecar.yaml up
name: argsortd-sidecar

services:
  argsortd:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [--require-gpu, --listen, "127.0.0.1:8080", --max-shared, 4G]
    mem_limit: 16g
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 45s # beyond --drain-timeout
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu, graphics, compute, utility]

  application:
    image: ${APPLICATION:?name the image that calls the daemon}
    network_mode: service:argsortd # one network namespace is all that sharing needs
    environment: { ARGSORTD_URL: "http://127.0.0.1:8080" }
    depends_on:
      argsortd: { condition: service_healthy, restart: true }
