# Plain `zuno test` takes every answer from here. With `--run-commands=all`, the edits are made in a
# copy of this folder, and test.sh really runs.
workflow: fix
given:
  attempt[0].fix:
    turns:
      - tool: edit
        arguments: { filePath: slug.sh, oldString: '"$1" |', newString: '"$1" | tr A-Z a-z |' }
    output: Titles are lower case now.
  attempt[0].test: { exitCode: 1, output: 'FAILED: Plans, not promises' }
  attempt[1].fix:
    turns:
      - tool: edit
        arguments: { filePath: slug.sh, oldString: "tr ' ' '-'", newString: "tr -s ' ,' '--'" }
    output: A comma becomes a hyphen too.
  attempt[1].test: { exitCode: 0 }
expect:
  - status == 'completed'
  - "requests.exists(r, r.path == 'attempt[1].fix' && r.prompt.contains('FAILED: Plans'))"
