# The hooks use the `zuno` on PATH. Any file can be a prompt or a skill, so they always run.
- id: zuno-check
  name: zuno check
  description: Lint the zuno config.
  entry: zuno check --isolated --format short
  language: system
  pass_filenames: false
  always_run: true
- id: zuno-plan
  name: zuno plan --check
  description: Fail when the committed plan is stale.
  entry: zuno plan --isolated --check
  args: [zuno.plan.json]
  language: system
  pass_filenames: false
  always_run: true
- id: zuno-test
  name: zuno test
  description: Run the tests in .zuno/test/.
  entry: zuno test --isolated
  language: system
  pass_filenames: false
  always_run: true
