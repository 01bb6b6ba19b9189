nodes:
  - id: test
    run: cargo test
    prompt: Run the tests.
