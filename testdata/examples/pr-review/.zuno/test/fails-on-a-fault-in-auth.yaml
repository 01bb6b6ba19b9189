workflow: review
given:
  files: { output: [auth/login.rs] }
  each.diff: { output: ['-check(password);'] }
  each.review: { output: No faults. }
  security: { output: The password is no longer checked. }
  verdict:
    output:
      verdict: request_changes
      faults: [{ file: auth/login.rs, line: 3, problem: Any password is accepted. }]
expect:
  - status == 'failed'
  - nodes.verdict.error.kind == 'assertion'
  - requests.exists(r, r.node == 'verdict' && r.prompt.contains('no longer checked'))
