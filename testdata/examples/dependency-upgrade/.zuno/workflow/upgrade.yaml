inputs:
  crate: { type: string, description: The dependency to upgrade to its latest release. }

nodes:
  - id: notes
    agent: librarian
    prompt: >-
      Find the version of this crate that is in use, and its latest release.
      List the breaking changes between them from the release notes.

  - id: uses
    agent: explorer
    prompt: List every place where this project uses the crate, and which of its features.

  # The tests decide when this is done, and not the model. A round's `fix` is shown how they failed.
  - id: attempt
    dependsOn: [notes, uses]
    repeat: { until: nodes.test.exitCode == 0, max: 4 }
    nodes:
      - id: fix
        agent: fixer
        timeoutMs: 1200000
        prompt: >-
          Change the version, update only that entry of the lock file, and adapt the code so that
          the tests pass. Do not weaken or remove a test.
      - id: test
        run: cargo test
        dependsOn: [fix]
        idempotent: true
        continueOnError: true

  - id: diff
    # With the files that are new.
    run: git add --intent-to-add . && git diff -- . ':!Cargo.lock'
    dependsOn: [attempt]
    idempotent: true

  - id: review
    agent: oracle
    dependsOn: [notes, diff]
    prompt: >-
      Say whether each breaking change is handled and whether anything unrelated changed.
      Write that as the description of a pull request.
