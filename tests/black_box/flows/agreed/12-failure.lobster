# result: {"status": "failed"}
steps:
  - {id: a, run: exit 1, retry: {max: 2, delay_ms: 1}}
  - {id: b, run: echo never}
