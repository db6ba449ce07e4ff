# From this directory: drover flow run weekly-report.lobster --arg week=7 --wait
name: weekly-report
args:
  week:
    default: 1
steps:
  - id: gather-data
    run: ./report gather ${week}
    retry: {max: 3, backoff: exponential}
  - id: generate-report
    run: ./report generate
    stdin: $gather-data.stdout
  - id: deliver
    run: ./report deliver
    stdin: $generate-report.stdout
