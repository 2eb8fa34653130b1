"""A program of the released commit. It submits a run for each name that it reads, and prints the run's id."""

import sys

from jazz_workers import Client

if __name__ == "__main__":
    with Client() as jazz:
        for line in sys.stdin:
            print(jazz.submit(line.strip(), key=line.strip(), agent="clerk").id, flush=True)
