"""`python -m wavecc.backend.replay JOB.json` runs the back-end job of a crash reproducer."""

import json
import sys

from wavecc.backend import BackEndJob, CodegenOptions, Unit, pipeline
from wavecc.passes import Arguments, Cut


def dump(job: BackEndJob) -> str:
    parts = {"options": job.options._asdict(), "unit": job.unit._asdict()}
    return json.dumps({**job._asdict(), **parts}, indent=2) + "\n"


def load(text: str) -> BackEndJob:
    job = BackEndJob(**(fields := json.loads(text)))
    unit = Unit(**fields["unit"])
    if unit.cut:
        cut = Cut(*unit.cut)
        called = {name: Arguments.from_json(row) for name, row in cut.called_elsewhere.items()}
        unit = unit._replace(cut=cut._replace(called_elsewhere=called))
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in fields["options"].items()}
    return job._replace(options=CodegenOptions._make(settings.values()), unit=unit)


if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        print(pipeline.run_all([load(file.read())]))
