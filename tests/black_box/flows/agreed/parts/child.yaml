args: {word: {}, n: {default: 1}}
steps:
  - id: a
    run: printf '["%s", "%s", %s]' "${word}" "$FROM" ${n}
