# Spillover keeps every 429 from the application, and a gateway turns them into 503s.
deployments:
  reserved: { provisioned: { ptu: 15, spillover: spare } }
  spare: { standard: { tpm: 2M } }
  small: { standard: { tpm: 30K } }
  front: { gateway: { pool: { small: {} }, breaker: {} } }
workloads:
  chat: { deployment: reserved, stages: [steady: { rate: 2/s, for: 2m }] }
strategies: { sdk: openai-python }
