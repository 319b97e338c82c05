# yaml-language-server: $schema=schemas/driftd.json
# This project uses an offline mock model, so it needs no editing. Try `driftd tick`, then `driftd status`.

targets:
  prod:
    provider: mock
    model: echo
    # To watch a real model, use these lines instead, and put the key in .env:
    # provider: openai
    # model: gpt-6-luna
    # api_key_env: OPENAI_API_KEY
    # base_url: http://127.0.0.1:8080/v1    # for any OpenAI-compatible server
    # system: You are the help desk of a kettle shop.

monitors:
  starter:
    suite: suites/starter.yaml
    targets: [prod]
    schedule: every 6h    # s, m, h or d; or a cron line such as "0 3 * * *"
  same-model:    # tells you when the model behind the name changes, and needs no suite
    fingerprint: true
    targets: [prod]
    schedule: every 6h
  # safety: {safety: all, targets: [prod], schedule: every 1d}    # see `driftd safety list`

# Where alerts go. Give only the name of each secret here. Set its value in the environment or .env.
channels:
  # team: {type: slack, url_env: SLACK_WEBHOOK_URL}
  # hook: {type: webhook, url_env: HOOK_URL, secret_env: HOOK_SECRET}
  # mail: {type: email, host: smtp.example.com, from: driftd@example.com, to: [ml@example.com]}
