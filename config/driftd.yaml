# A full example. Paths are relative to this file, and docs/configuration.md lists every key.
# This file holds only the names of secrets. Their values are looked up in the environment, in
# systemd's credentials and in a .env beside this file.

data_dir: .driftd
report:
  dir: reports
  url: https://reports.example.com/driftd    # alerts link here

targets:
  prod:
    provider: openai                         # or any compatible server, with base_url
    model: gpt-6-sol
    api_key_env: OPENAI_API_KEY
    system: You are the help desk of a kettle shop. Refunds take 5 working days.
    requests_per_minute: 300                 # shared by all monitors
  grader:
    provider: anthropic
    model: claude-haiku-5-5

judge: grader                                # grades llm_judge and llm_score

monitors:
  support:
    suite: suites/support.yaml
    targets: [prod]
    schedule: every 6h
  triage:
    suite: suites/triage.yaml
    targets: [prod]
    schedule: "0 3 * * *"
    timezone: Europe/Berlin
    repeats: 3                               # `driftd plan` shows the effect of more repeats
    floors: {pass: 80%}                      # two runs below it are a breach
    channels: [team, mail]                   # the default is all of them
  safety:
    safety: all                              # or a list of categories and template files
    targets: [prod]
    schedule: "0 4 * * *"

channels:
  team: {type: slack, url_env: SLACK_WEBHOOK_URL}
  hook: {type: webhook, url_env: HOOK_URL, secret_env: HOOK_SECRET}
  mail:
    type: email
    host: smtp.example.com
    from: driftd@example.com
    to: [ml@example.com]
    password_env: SMTP_PASSWORD
    min_severity: critical

budget_usd_per_day: 5
digest: true                                 # a summary on Mondays
