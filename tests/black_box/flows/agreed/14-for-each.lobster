# result: {"status": "succeeded", "output": [{"row": {"n": 1}, "index": 0, "double": 2, "say": "0: 2\n", "quiet": ""}, {"row": {"n": 2}, "index": 1, "double": 4, "quiet": ""}, {"row": {"n": 3}, "index": 2, "double": 6, "say": "2: 6\n", "quiet": ""}]}
steps:
  - {id: list, run: "echo '[{\"n\": 1}, {\"n\": 2}, {\"n\": 3}]'"}
  - id: each
    for_each: $list.json
    item_var: row
    batch_size: 2
    pause_ms: 10
    env: {N: $row.json.n}
    steps:
      - {id: double, run: 'echo $((N * 2))'}
      - {id: say, run: 'echo "$index.json: $double.json"', when: $double.json != 4}
      - {id: quiet, run: "true"}
