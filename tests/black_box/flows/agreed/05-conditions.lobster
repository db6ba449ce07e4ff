# result: {"status": "succeeded", "output": ["false true false true false true []\n"]}
steps:
  - {id: a, run: "echo '{\"n\": 3, \"text\": \"10\", \"state\": \"ok\", \"list\": []}'"}
  - {id: b, run: echo b, when: $a.json.n > 2 && $a.json.state == ok}
  - {id: c, run: echo c, when: $a.json.text == 10}
  - {id: d, run: echo d, condition: $a.json.text >= 9.5}
  - {id: e, run: echo e, when: "!($a.json.list || false)"}
  - {id: f, run: echo f, when: $c.skipped && $a.json.gone != null}
  - {id: g, run: echo g, when: false, condition: true}
  - id: all
    run: echo $b.skipped $c.skipped $d.skipped $e.skipped $f.skipped $g.skipped "[$c.stdout]"
  - {id: last, run: echo never, when: $a.json.state != 'ok'}
