workflow: sweep
prompt: Add type annotations
inputs: { files: '*.py', check: mypy }
given:
  files: { output: [a.py, b.py, c.py, d.py] }
  each.change: { output: Done. }
  each.check: { exitCode: 0 }
  each[1].change: { fail: The provider is down. }
  each[2].check: { exitCode: 1, output: 'c.py:1: error' }
  each[3]: { conflict: true }
expect:
  - status == 'failed'
  - nodes.each.items.map(i, i.status) == ['completed', 'failed', 'failed', 'failed']
  - instances['each[1].check'].status == 'skipped'
