# result: {"status": "succeeded", "output": ["true true []\n"]}
steps:
  - {id: a, run: echo partial; exit 3, on_error: continue}
  - {id: slow, run: exec sleep 30, timeout_ms: 100, on_error: continue}
  - {id: b, run: 'echo $a.error $slow.error "[$a.stdout]"', when: $a.error}
  - {id: c, run: exit 1, on_error: skip_rest}
  - {id: d, run: echo never}
