inputs:
  files: { type: string, description: A pattern for git ls-files }
  check: { type: string, description: A command that is given one file and fails if it is broken }

maxParallel: 8
nodes:
  - id: files
    run: git ls-files -- "$FILES"
    with: { FILES: inputs.files }
    output: lines

  # An item is merged only if its check passes. One that fails, or collides with another, changes nothing.
  - id: each
    forEach: { in: nodes.files.output, max: 100 }
    isolation: worktree
    nodes:
      - id: change
        agent: fixer
        with: { file: item }
        prompt: Make the requested change in this file.
      - id: check
        run: $CHECK "./$FILE"
        with: { CHECK: inputs.check, FILE: item }
        dependsOn: [change]

output: "'Files that were merged: ' + string(size(nodes.each.output))"
