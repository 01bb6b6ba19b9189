inputs:
  base: { type: string, default: origin/main, description: The commit that the change branched from. }

nodes:
  - id: files
    run: git -c core.quotePath=off diff --name-only --no-renames --end-of-options "$BASE..."
    with: { BASE: inputs.base }
    output: lines

  # A pull request of more than 100 files fails here, before anything is paid for.
  - id: each
    forEach: { in: nodes.files.output, max: 100 }
    nodes:
      - id: diff
        run: git --literal-pathspecs diff --no-ext-diff --end-of-options "$BASE..." -- "$FILE"
        with: { BASE: inputs.base, FILE: item }
        # As lines, all of it is kept. Of a long text, only the ends would be.
        output: lines
        # A file whose name Git had to quote must not pass unseen.
        assert: size(output) > 0
      - id: review
        agent: reviewer
        with:
          diff: nodes.diff.output.join('\n')
        prompt: Review this file's change. Look for wrong behaviour, broken callers and missing tests.

  - id: security
    agent: reviewer
    when: nodes.files.output.exists(f, f.startsWith('auth/') || f.startsWith('.github/'))
    with: { changed: nodes.files.output }
    prompt: Look for injection, missing authorisation, leaked secrets and unsafe defaults.

  - id: verdict
    agent: reviewer
    dependsOn: [each, security]
    prompt: >-
      Confirm each reported fault in the code, and drop those that you cannot.
      Request changes only if one remains.
    output:
      type: object
      properties:
        verdict: { type: string, enum: [approve, request_changes] }
        faults:
          type: array
          items:
            type: object
            properties:
              file: { type: string }
              line: { type: integer }
              problem: { type: string }
            required: [file, line, problem]
            additionalProperties: false
      required: [verdict, faults]
      additionalProperties: false
    assert: output.verdict == 'approve'
