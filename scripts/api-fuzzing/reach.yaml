# The router that schemathesis tests. Its ports are fixed, since it has a network of its own.
registry: {heartbeat_interval: 1h, heartbeat_timeout: 3h}
router: {retry_delay: 0, default_target: shop}
agents:
  - {id: shop, endpoint: "http://127.0.0.1:8001/answer", capabilities: [booking], price: {input: 1, output: 2}}
  - {id: broken, endpoint: "http://127.0.0.1:8001/fail"}
  - {id: curious, endpoint: "http://127.0.0.1:8001/ask"}
  - {id: vault, endpoint: "http://127.0.0.1:8001/answer"}
intents:
  booking: {examples: [book a flight, reserve a seat]}
rules:
  - {name: poll, match: {intent: poll}, action: {type: fanout, targets: [shop, broken], wait: first}}
policies:
  - {name: guarded, match: {agent: vault}, effect: approve}
budgets:
  - {name: daily, per: sender, period: day, tokens: 1000000000}
