prompt: Is the new migration safe?
given:
  main:
    turns:
      - tool: task
        arguments:
          agent: migration-reviewer
          objective: Review the newest migration.
          instructions: It is migrations/0042.sql.
          deliverable: SAFE or UNSAFE, with reasons.
          success_evidence: Each danger has a file and a line.
        child:
          turns:
            - { tool: read, arguments: { filePath: migrations/0042.sql }, result: DROP TABLE users; }
            - { tool: write, arguments: { filePath: migrations/0042.sql, content: '' } }
          output: UNSAFE
    output: It drops a table.
expect:
  - status == 'completed'
  - calls.filter(c, c.denied).map(c, c.tool) == ['write']
  - calls.exists(c, c.tool == 'task' && c.result.contains('UNSAFE'))
  - requests.filter(r, r.path == 'main').all(r, r.model == 'anthropic/claude-sonnet-4-6')
  - requests.filter(r, r.agent == 'migration-reviewer').all(r, r.model == 'openai/gpt-5' && r.reasoning == 'high')
