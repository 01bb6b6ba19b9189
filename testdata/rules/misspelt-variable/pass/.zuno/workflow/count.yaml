inputs:
  folder: { type: string }
nodes:
  - id: count
    run: ls "$FOLDER"
    with: { FOLDER: inputs.folder }
