# result: {"status": "succeeded", "output": ["dry hi\n"], "asked": [["Which tone?", null]]}
# answer: {"tone": "dry"}
steps:
  - {id: draft, run: "echo '{\"text\": \"hi\"}'"}
  - id: ask
    input:
      prompt: Which tone?
      responseSchema: {type: object, required: [tone]}
  - {id: use, run: echo $ask.response.tone $ask.subject.text}
