"""Runs a fleet under seeded faults, and checks every promise against what the outside world saw."""

import argparse
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parent.parent)
    from chaos.checker import check, summary
    from chaos.storm import storm

    parser = argparse.ArgumentParser("python tests/chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the work and the faults, though not their timing")
    parser.add_argument("--runs", type=int, default=1000, help="at least this many, not counting sub-agents")
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument(
        "--without", choices=["fence", "intent", "turns", "last-word"], help="switch that off, to see the checker fail"
    )
    options, folder = parser.parse_args(), Path(tempfile.mkdtemp(prefix="jazz-chaos-"))
    print(f"logs are in {folder}", file=sys.stderr)
    evidence = storm(folder, **vars(options))
    breaches = check(evidence)
    for name, value in summary(evidence).items():
        print(f"{name}: {value}")
    for promise, found in breaches.items():
        print(
            f"{'BROKEN' if found else 'kept  '} {promise}"
            + (f": {len(found)} times, as in {found[0]}" if found else "")
        )
    sys.exit(any(breaches.values()))
