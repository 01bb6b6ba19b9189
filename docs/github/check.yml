# Lints the config, fails on a stale plan, runs the tests, and shows what the plan's change means.
# It holds no key.
name: zuno
on: pull_request
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: OWNER/zuno@COMMIT
        with:
          version: ${{ vars.ZUNO_VERSION }}
          sha256: ${{ vars.ZUNO_SHA256 }}
      - name: Summarise the change
        if: ${{ !cancelled() }}
        # For a project in a subfolder, set `working-directory` here and in the step above.
        run: |
          # The checkout is a merge, and its first parent is the base branch.
          git show HEAD^1:./zuno.plan.json > "$RUNNER_TEMP/base.json" || exit 0
          zuno diff "$RUNNER_TEMP/base.json" zuno.plan.json --format markdown \
            >> "$GITHUB_STEP_SUMMARY" || [ $? -eq 1 ]
