nodes:
  - { id: inner, workflow: ohter }
