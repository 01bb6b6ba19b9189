workflow: upgrade
inputs: { crate: clap }
given:
  notes: { output: Arg::with_name is gone. }
  uses: { output: It is used in src/args.rs. }
  attempt.fix: { output: Adapted. }
  attempt.test: { exitCode: 0 }
  attempt[0].test: { exitCode: 101, output: 'error[E0599]: no function with_name' }
  diff: { output: '+Arg::new("file")' }
  review: { output: Upgrades clap. }
expect:
  - output == 'Upgrades clap.'
  - size(requests.filter(r, r.node == 'attempt.fix')) == 2
  - requests.exists(r, r.path == 'attempt[0].fix' && r.prompt.contains('is gone') && r.prompt.contains('src/args.rs'))
  - requests.exists(r, r.path == 'attempt[1].fix' && r.prompt.contains('E0599'))
  - requests.exists(r, r.node == 'review' && r.prompt.contains('is gone') && r.prompt.contains('Arg::new'))
