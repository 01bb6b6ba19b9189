nodes:
  - id: test
    run: cargo test
    description: Run the tests.
