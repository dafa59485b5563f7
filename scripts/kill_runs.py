"""Kill runs at random moments. Outputs must stay whole, and each resumed map must equal an uninterrupted one."""

import argparse
import json
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from bldage_map import InputError, map_city, write_example
from bldage_map.fingerprints import content_digest
from bldage_map.products.outputs import MapFiles
from bldage_map.products.publishing import Publication, claim

OLD_BREAKS = "1984"
NEW_BREAKS = "1945,1984,2004"


def digests(files):
    """Of everything that does not hold the time."""
    return {file.name: content_digest(file) for file in files.all if file.suffix not in (".json", ".html")}


def require_one_whole_set(files, old, new):
    """Returns which. A set that was caught between two renames must be repaired by the next claim."""
    mixed = digests(files) not in (old, new)
    try:
        with claim(files.all, [], overwrite=False):
            pass
    except InputError:
        pass
    recorded = json.loads(files.record.read_text())["files"]
    assert digests(files) in (old, new)
    assert all(content_digest(files.classes.with_name(name)) == digest for name, digest in recorded.items())
    if mixed:
        return "repaired"
    return "old" if digests(files) == old else "new"


def kill_runs(city, folder, kills, seed=0):
    files = MapFiles(folder / "out" / "age.tif")
    rng = random.Random(seed)
    outcomes = Counter()
    files.classes.parent.mkdir()
    command = [sys.executable, "-m", "bldage_map", "--city", city.city, "--shots", city.shots, "-o", files.classes]
    command += ["--overwrite", "--quiet", "--tile-size", "128", "--cache-dir", folder / "cache"]

    def make(breaks):
        map_city(
            city.city, city.shots, files.classes, breaks=breaks, overwrite=True, quiet=True, cache_dir=folder / "cache"
        )
        return digests(files)

    new = make(NEW_BREAKS)
    start = time.perf_counter()
    subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    duration = time.perf_counter() - start
    staging = Publication(files.all).staging
    # Chance alone would miss the short spells in which files are written, and then renamed.
    # So each kill waits for a path to appear, and then for a share of a run's duration.
    moments = ((staging / "journal", (0, 0)), (staging, (0, 0.1)), (folder, (0.3, 1)))
    for attempt in range(kills):
        old = make(OLD_BREAKS)
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
            sign, shares = moments[attempt % len(moments)]
            while child.poll() is None and not sign.exists():
                pass
            time.sleep(duration * rng.uniform(*shares))
            child.send_signal(rng.choice([signal.SIGKILL, signal.SIGTERM]))
        outcomes[require_one_whole_set(files, old, new)] += 1
        assert make(NEW_BREAKS) == new
        assert sorted(files.classes.parent.iterdir()) == sorted(files.all)
        assert not any((folder / "cache" / "bldage-scratch").iterdir())
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    with tempfile.TemporaryDirectory() as folder:
        outcomes = kill_runs(write_example(folder), Path(folder), parser.parse_args().kills)
    print(f"No damaged output, and every resumed map was equal. Sets found after the kill: {dict(outcomes)}")


if __name__ == "__main__":
    main()
