# Lints the config, shows what the plan's change means, fails on a stale plan, and runs the tests.
# It holds no key.
name: zuno
on: pull_request
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - name: Install zuno
        run: cargo install --locked --git "$URL" --rev "$REV" zuno
        env:
          URL: ${{ vars.ZUNO_GIT_URL }}
          REV: ${{ vars.ZUNO_GIT_REV }}
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Annotate faults
        run: zuno check --isolated --deny-warnings --format github
      - name: Summarise the change
        run: |
          # The checkout is a merge, and its first parent is the base branch.
          git show HEAD^1:zuno.plan.json > "$RUNNER_TEMP/base.json" || exit 0
          zuno diff "$RUNNER_TEMP/base.json" zuno.plan.json --format markdown \
            >> "$GITHUB_STEP_SUMMARY" || [ $? -eq 1 ]
      - name: Fail on a stale plan
        run: zuno plan --isolated --check zuno.plan.json
      - name: Test the workflows
        run: |
          zuno test --plan zuno.plan.json --coverage --format github
