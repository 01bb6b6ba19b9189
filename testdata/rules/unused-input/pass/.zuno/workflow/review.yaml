inputs:
  base: { type: string, default: main }
nodes:
  - id: files
    run: git diff --name-only "$BASE"
    with: { BASE: inputs.base }
