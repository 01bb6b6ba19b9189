nodes:
  - id: files
    run: git ls-files
    output: lines
  - id: review
    agent: oracle
    when: nodes.files.output.exists(f, f.startsWith('auth/'))
