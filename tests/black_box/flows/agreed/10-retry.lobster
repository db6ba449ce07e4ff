# result: {"status": "succeeded", "output": [3]}
steps:
  - id: flaky
    run: echo x >> tries; n=$(wc -l < tries); [ $n -ge 3 ] && echo $n
    retry: {max: 4, delay_ms: 10, backoff: exponential, jitter: true}
