# result: {"status": "succeeded", "output": ["{\"left\":{\"n\":1}} 1 so {\"quick\":2} 2\n"]}
steps:
  - id: both
    env: {SHARED: s}
    parallel:
      branches:
        - {id: left, run: "echo '{\"n\": 1}'"}
        - {id: right, run: 'printf $SHARED$OWN', env: {OWN: o}}
  - id: race
    parallel:
      wait: any
      branches:
        - {id: slow, run: exec sleep 30}
        - {id: quick, run: echo 2}
  - {id: all, run: cat, stdin: $both.stdout $left.json.n $right.stdout $race.json $race.stdout}
