# Watches the agent in agent.py, and the bare model under it. If only the agent drifts, the cause is
# in your own code or prompt.
targets:
  agent: {provider: python, call: agent.py:answer, timeout_s: 60}
  model:
    provider: openai
    model: gpt-6-luna
    system: Always look an order up before you refund it. Then say what you did.
monitors:
  refunds: {suite: refunds.yaml, targets: [agent, model], schedule: every 6h}
channels:
  team: {type: webhook, url_env: WEBHOOK_URL}
