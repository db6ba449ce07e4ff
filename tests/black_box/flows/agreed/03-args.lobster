# result: {"status": "succeeded", "output": ["world 3 false 7 world 7 kept {\"who\":\"world\",\"count\":3,\"quiet\":false,\"extra-one\":7}\n"]}
# args: {"who": "world", "extra-one": 7}
args:
  who: {default: nobody}
  count: {default: 3, description: How many}
  quiet: {default: false}
steps:
  - id: a
    run: echo "${who} ${count} ${quiet} ${extra-one} $LOBSTER_ARG_WHO $LOBSTER_ARG_EXTRA_ONE ${UNSET:-kept} $LOBSTER_ARGS_JSON"
