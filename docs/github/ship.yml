# Upgrades a crate in one job, and opens the pull request in another, once a person has approved.
# Create the environment `ship` with required reviewers, and keep the secret SHIP_TOKEN only there.
name: zuno ship
on:
  workflow_dispatch:
    inputs:
      crate:
        description: The crate to upgrade
        required: true
permissions:
  contents: read
env:
  OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}

jobs:
  upgrade:
    runs-on: ubuntu-24.04
    steps:
      - &install
        uses: OWNER/zuno@COMMIT
        with:
          version: ${{ vars.ZUNO_VERSION }}
          sha256: ${{ vars.ZUNO_SHA256 }}
          install-only: true
      - &sandbox
        name: Install bubblewrap
        run: |
          sudo apt-get install -y bubblewrap
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - &checkout
        uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Run until the approval
        run: |
          # Exit code 5 means that the run waits.
          zuno exec zuno.plan.json --workflow ship --input "crate=$CRATE" || [ $? = 5 ]
          zuno runs export last -o "$RUNNER_TEMP/run.tar"
          zuno runs show last --format html > "$RUNNER_TEMP/run.html"
          zuno runs diff last -o "$RUNNER_TEMP/run.patch"
        env:
          CRATE: ${{ inputs.crate }}
      - uses: actions/upload-artifact@v4
        with:
          name: zuno-run
          path: ${{ runner.temp }}/run.*

  publish:
    needs: upgrade
    runs-on: ubuntu-24.04
    # GitHub holds this job until a reviewer, who has read run.html and run.patch, lets it start.
    environment: ship
    steps:
      - *install
      - *sandbox
      - *checkout
      - uses: actions/download-artifact@v4
        with:
          name: zuno-run
          path: ${{ runner.temp }}
      - name: Approve and go on
        run: |
          git apply --index "$RUNNER_TEMP/run.patch"
          git config user.name "$GITHUB_ACTOR"
          git config user.email "$GITHUB_ACTOR@users.noreply.github.com"
          zuno runs import "$RUNNER_TEMP/run.tar" --digest "$(jq -r .digest <(git show HEAD:zuno.plan.json))"
          zuno resume last --approve ok --comment "Approved in run $GITHUB_RUN_ID of the environment ship"
        env:
          GH_TOKEN: ${{ secrets.SHIP_TOKEN }}
