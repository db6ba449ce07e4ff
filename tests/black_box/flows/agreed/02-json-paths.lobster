# result: {"status": "succeeded", "output": ["first|2.5|{\"z\":1,\"list\":[{\"name\":\"first\"},{\"name\":\"second\",\"n\":2.5}],\"none\":null,\"yes\":true}||true|b|"]}
steps:
  - id: a
    run: |
      echo '{"z": 1, "list": [{"name": "first"}, {"name": "second", "n": 2.50}], "none": null, "yes": true}'
  - {id: b, run: cat, stdin: $a.json.list.1}
  - id: c
    run: printf '%s|' $a.json.list.0.name "$b.json.n" '$a.json' "$a.json.none" $a.json.yes $b.id
