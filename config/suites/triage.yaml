# One prompt and one check for a table of cases. Editing the prompt keeps the history, so driftd
# can tell you whether the edit made things worse.
suite: triage
prompt: |
  Classify this message as billing, delivery or product. Answer with that one word.
  Message: {{ message }}
asserts:
  - similar: "{{ label }}"
    method: normalized
cases_file: triage.csv
