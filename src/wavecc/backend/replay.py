"""`python -m wavecc.backend.replay JOB.json` runs the back-end job of a crash reproducer."""

import json
import sys

from wavecc.backend import pipeline
from wavecc.backend.job import BackEndJob
from wavecc.backend.settings import Settings


def dump(job: BackEndJob) -> str:
    return json.dumps({**job._asdict(), "settings": job.settings._asdict()}, indent=2) + "\n"


def load(text: str) -> BackEndJob:
    fields = json.loads(text)
    return BackEndJob(**{**fields, "settings": Settings(**fields["settings"])})


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        print(pipeline.run(load(file.read())))
