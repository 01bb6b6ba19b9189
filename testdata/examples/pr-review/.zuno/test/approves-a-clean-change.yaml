workflow: review
inputs: { base: main }
given:
  files: { output: [src/a.rs, src/b.rs] }
  each.diff: { output: ['+let total = 1;'] }
  each.review: { output: No faults. }
  verdict: { output: { verdict: approve, faults: [] } }
expect:
  - status == 'completed'
  - nodes.security.status == 'omitted'
  - commands.filter(c, c.node == 'each.diff').map(c, c.env.FILE) == ['src/a.rs', 'src/b.rs']
  - requests.filter(r, r.node == 'each.review').all(r, r.prompt.contains('+let total = 1;'))
  - requests.exists(r, r.node == 'verdict' && r.prompt.contains('No faults.'))
