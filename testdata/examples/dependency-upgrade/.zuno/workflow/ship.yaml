inputs:
  crate: { type: string, pattern: '^[A-Za-z0-9_-]+$' }

nodes:
  - id: upgrade
    workflow: upgrade
    with: { crate: inputs.crate }

  - id: ok
    approval: The tests pass. Open a pull request with this description?
    with: { description: nodes.upgrade.output }

  # Only this command has the token and can reach GitHub.
  - id: publish
    dependsOn: [ok]
    run: |
      set -e
      git switch -c "upgrade-$CRATE"
      git commit -a -m "Upgrade $CRATE"
      git -c credential.helper='!gh auth git-credential' push origin HEAD
      gh pr create --head "upgrade-$CRATE" --title "Upgrade $CRATE" --body-file -
    with: { CRATE: inputs.crate }
    stdin: nodes.upgrade.output
    sandbox:
      network: { hosts: [github.com, api.github.com] }
      env: [GH_TOKEN]
