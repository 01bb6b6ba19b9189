# Has agents review a pull request. This job holds a key, so the workflow and the plan both come
# from the base branch. The pull request is only ever read.
name: zuno review
on: pull_request_target
permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-24.04
    steps:
      - uses: OWNER/zuno@COMMIT
        with:
          version: ${{ vars.ZUNO_VERSION }}
          sha256: ${{ vars.ZUNO_SHA256 }}
          install-only: true
      - uses: actions/checkout@v4
        with:
          path: base
          persist-credentials: false
      # From 4.4 on, a fork is checked out here only with `allow-unsafe-pr-checkout`. That is safe
      # as long as nothing in `change` is built or run, by a step or by the plan, which only runs Git.
      - uses: actions/checkout@v4
        with:
          allow-unsafe-pr-checkout: true
          path: change
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          persist-credentials: false
      - name: Review
        run: zuno -C change exec ../base/zuno.plan.json --workflow review --input "base=$BASE"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - name: Render the run
        if: ${{ !cancelled() }}
        run: zuno -C change runs show last --format html > run.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: zuno-run
          path: run.html
