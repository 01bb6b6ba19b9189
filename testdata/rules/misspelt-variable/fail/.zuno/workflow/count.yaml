inputs:
  folder: { type: string }
nodes:
  - id: count
    run: ls "$FOLDR"
    with: { FOLDER: inputs.folder }
