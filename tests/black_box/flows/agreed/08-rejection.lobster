# result: {"status": "cancelled", "asked": [["Publish?", ["a"]]]}
# answer: reject
steps:
  - {id: gate, run: echo draft, approval: {prompt: Publish?, preview: A draft, items: [a]}}
  - {id: publish, run: echo published}
