# docker compose -f deploy/compose.yaml up nvidia
# RENDER_GROUP=$(stat -c %g /dev/dri/renderD128) docker compose -f deploy/compose.yaml up mesa
name: argsortd

x-argsortd: &argsortd
  command: [--require-gpu]
  ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]
  volumes: ["cache:/var/cache/argsortd"]
  mem_limit: 16g # half of it is the budget for jobs
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 45s # beyond --drain-timeout
  restart: unless-stopped

services:
  nvidia:
    <<: *argsortd
    build: { context: .., dockerfile: deploy/Dockerfile }
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu, graphics, compute, utility]

  mesa:
    <<: *argsortd
    profiles: [mesa]
    build: { context: .., dockerfile: deploy/Dockerfile, args: { DRIVERS: mesa } }
    devices: ["/dev/dri:/dev/dri"]
    group_add: ["${RENDER_GROUP:-109}"]

volumes:
  cache:
