workflow: review
given:
  files: { output: ['"odd\tname.rs"'] }
  each.diff: { output: [] }
expect:
  - status == 'failed'
  - instances['each[0].diff'].error.kind == 'assertion'
  - size(requests) == 0
