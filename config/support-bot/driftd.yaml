# Watches bot.py over HTTP. docs/applications.md walks through it.
targets:
  bot:
    provider: http
    url: "${BOT_URL}/chat"
    request: {question: "{{ prompt }}", conversation: "{{ session }}"}
    session: conversation_id
    answer: delta
    attributes: {index: meta.index}
monitors:
  support: {suite: support.yaml, targets: [bot], schedule: every 1h}
channels:
  team: {type: webhook, url_env: WEBHOOK_URL}
