workflow: sweep
prompt: Add type annotations
inputs: { files: '*.py', check: mypy }
given:
  files: { output: [a.py, b.py] }
  each.change:
    turns:
      - { tool: write, arguments: { filePath: a.py, content: 'total: int = 1' } }
    output: Done.
  each.check: { exitCode: 0 }
expect:
  - "output == 'Files that were merged: 2'"
  - calls.all(c, !c.denied)
  - commands.filter(c, c.node == 'each.check').map(c, c.env.FILE) == ['a.py', 'b.py']
