# Copy to .github/workflows/. History lives in the Actions cache, which GitHub evicts after a week
# without use, so a backup is also kept as an artifact.
name: Nightly drift watch
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
  issues: write
concurrency: driftd
jobs:
  tick:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$DRIFTD_SOURCE"
        env:
          DRIFTD_SOURCE: ${{ vars.DRIFTD_SOURCE }}
      - uses: actions/cache/restore@v4
        with:
          path: .driftd
          key: driftd-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: driftd-
      - run: driftd tick --force
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: .driftd
          key: driftd-${{ github.run_id }}-${{ github.run_attempt }}
      - run: driftd backup reports/driftd.duckdb
      - uses: actions/upload-artifact@v4
        with:
          name: driftd
          path: reports
      - name: Open one issue for each incident
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          # Indented, so that GitHub shows it as text.
          driftd status | sed 's/^/    /' > status.txt
          driftd status --json |
            jq -r '.incidents[] | select(.resolved_at == null) | [.id, .summary] | @tsv' |
            while IFS=$'\t' read -r id summary; do
              if [ -z "$(gh issue list --state all --search "$id in:title")" ]; then
                gh issue create --title "driftd $id: $summary" --body-file status.txt
              fi
            done
