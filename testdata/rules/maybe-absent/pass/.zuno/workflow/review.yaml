nodes:
  - id: files
    run: git ls-files
    output: lines
    continueOnError: true
  - id: review
    agent: oracle
    when: has(nodes.files.output) && size(nodes.files.output) > 0
