# result: {"status": "succeeded", "output": ["outer|inner /usr\n|usr|/|"]}
args: {top: {default: usr}}
env: {ONE: outer, TWO: outer, THREE: "${top}"}
cwd: /${top}
steps:
  - {id: a, run: pwd}
  - id: b
    cwd: /
    env: {TWO: "inner $a.stdout"}
    run: printf '%s|' "$ONE" "$TWO" "$THREE" "$(pwd)"
