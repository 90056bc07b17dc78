listen: 0.0.0.0:8700
nats: nats://nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
natsReplicas: 3

agents:
  travel:
    url: https://travel.example.com

callers:
  app: {token: "${APP_TOKEN}"}
  admin: {token: "${ADMIN_TOKEN}", operator: true}
