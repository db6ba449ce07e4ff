# result: {"status": "succeeded", "output": []}
steps:
  - {id: none, run: "echo []"}
  - {id: each, for_each: $none.json, steps: [{id: never, run: exit 1}]}
  - {id: last, run: "true", when: "$each.stdout == '[]'"}
