deployments:
  main: { model: gpt-4o, standard: { tpm: 6000, rpm: 60 }, latency: none }
workloads:
  chat: { arrivals: even, stages: [steady: { rate: 5/s, for: 2s }], prompt_tokens: 500, output_tokens: 20, max_tokens: 800 }
strategies: { plain: none, patient: { retry: { retries: 1, hint: ignore, base: 250ms } } }
drain: 1m
expect: [on_time >= 99%]
