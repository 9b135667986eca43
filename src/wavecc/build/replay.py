"""`python -m wavecc.build.replay JOB.json` runs the back-end job of a crash reproducer."""

import json
import sys

from wavecc.backend import pipeline
from wavecc.cache import results

if __name__ == "__main__":
    with open(sys.argv[1]) as file:
        print(pipeline.run(results.decode(json.load(file))))
