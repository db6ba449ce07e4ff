# result: {"status": "succeeded", "output": ["<x>", "parent", 1]}
env: {FROM: parent}
steps:
  - {id: a, run: printf x}
  - {id: sub, workflow: parts/child.yaml, workflow_args: {word: "<$a.stdout>"}}
  - {id: b, run: cat, stdin: $sub.json}
