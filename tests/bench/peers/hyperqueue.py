"""Prints the seconds that HyperQueue takes to run COUNT commands in SLOTS slots."""

import sys
import time
from pathlib import Path

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig

count, slots = map(int, sys.argv[1:])


def job_of(size):
    job = Job()
    for _ in range(size):
        job.program(["/bin/true"])
    return job


with LocalCluster(str(Path.cwd()), WorkerConfig(cores=slots)) as cluster:
    client = cluster.client()
    # The worker connects meanwhile.
    assert client.wait_for_jobs([client.submit(job_of(1))])
    job = job_of(count)
    began = time.time()
    assert client.wait_for_jobs([client.submit(job)])

# Waiting looks only once a second, so the span ends where the last command's output file was made.
starts = [path.stat().st_mtime for path in Path.cwd().glob("*.stdout")]
assert len(starts) == count
print(max(starts) - began)
