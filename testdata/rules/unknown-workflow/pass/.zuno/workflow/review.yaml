nodes:
  - { id: inner, workflow: other }
