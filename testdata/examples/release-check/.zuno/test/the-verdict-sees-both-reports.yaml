workflow: release-check
given:
  versions: { output: All say 1.4.0. }
  leftovers: { output: A test is disabled in tests/login.rs. }
  verdict: { output: HOLD }
expect:
  - status == 'completed'
  - output == 'HOLD'
  - requests.exists(r, r.node == 'verdict' && r.prompt.contains('1.4.0') && r.prompt.contains('tests/login.rs'))
  - requests.map(r, r.model) == ['openai/gpt-5-mini', 'openai/gpt-5-mini', 'openai/gpt-5']
