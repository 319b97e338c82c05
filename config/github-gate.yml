# Copy to .github/workflows/. It needs driftd.baseline.json in the repository (`driftd seal`),
# and the variable DRIFTD_SOURCE: what to give pip, such as a git+https:// address with a tag.
name: Prompt gate
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    # Pull requests from forks get no secrets, so they could not be evaluated.
    if: github.event.pull_request.head.repo.full_name == github.repository
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$DRIFTD_SOURCE"
        env:
          DRIFTD_SOURCE: ${{ vars.DRIFTD_SOURCE }}
      - run: driftd ci
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
