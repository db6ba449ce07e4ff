# result: {"status": "succeeded", "output": ["got two, of [1,\"two\"]. / 0"]}
steps:
  - {id: a, run: cat, stdin: {k: [1, two]}}
  - {id: b, run: cat, stdin: "got $a.json.k.1, of $a.json.k."}
  - {id: c, run: wc -c}
  - {id: d, run: cat, stdin: "$b.stdout / $c.json"}
