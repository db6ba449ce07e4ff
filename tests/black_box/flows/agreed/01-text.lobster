# result: {"status": "succeeded", "output": ["ONE\nTWO\n"]}
steps:
  - {id: a, run: 'printf "one\ntwo\n"'}
  - {id: b, command: tr a-z A-Z, stdin: $a.stdout}
