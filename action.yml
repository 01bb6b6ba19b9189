name: zuno
description: Installs a release of zuno by its checksum, then lints the config, checks the plan and runs the tests.
inputs:
  version:
    description: The release to install, such as 0.1.0, from the repository that this action is in.
  sha256:
    description: The SHA-256 of that release's archive for the runner's platform.
    required: true
  url:
    description: Where to download the archive from, in place of `version`.
  plan:
    description: The committed plan.
    default: zuno.plan.json
  flags:
    description: More flags that choose config, split at spaces. Give those that wrote the plan, such as `--preset ci`.
  working-directory:
    description: The project's folder.
    default: .
  install-only:
    description: With `true`, zuno is put on the PATH and nothing is checked.
    default: 'false'

runs:
  using: composite
  steps:
    - name: Install zuno
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.github/install-release.sh"'
      env:
        ZUNO_REPOSITORY: ${{ github.action_repository }}
        ZUNO_SHA256: ${{ inputs.sha256 }}
        ZUNO_URL: ${{ inputs.url }}
        ZUNO_VERSION: ${{ inputs.version }}
    - name: Lint the config, check the plan and run the tests
      if: inputs.install-only != 'true'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # All three run, so that one job reports every failure.
      run: |
        read -r -d '' -a flags <<<"--isolated $FLAGS" || true
        status=0
        zuno check "${flags[@]}" --deny-warnings --format github || status=1
        zuno plan "${flags[@]}" --check="$PLAN" || status=1
        zuno test "${flags[@]}" --coverage --format github || status=1
        exit $status
      env:
        FLAGS: ${{ inputs.flags }}
        PLAN: ${{ inputs.plan }}
