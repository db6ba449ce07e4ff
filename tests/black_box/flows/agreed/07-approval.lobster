# result: {"status": "succeeded", "output": [{"id": 1}, {"id": 2}], "asked": [["Send these?", [{"id": 1}, {"id": 2}]], ["Really?", [9]], ["Approve plain?", []]]}
steps:
  - {id: plan, run: "echo '[{\"id\": 1}, {\"id\": 2}]'"}
  - {id: gate, approval: Send these?, stdin: $plan.json}
  - {id: worded, run: "echo '{\"prompt\": \"Really?\", \"items\": [9]}'", approval: true}
  - {id: plain, run: echo hello, approval: required}
  - {id: send, run: cat, stdin: $gate.json, when: $gate.approved && $plain.approved}
