"""Memory of `fraudline serve` under steady load. It levels off once history's longest window has filled."""

import argparse

import psutil
from open_loop import offer
from workload import ORDINARY, ours, prepare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, default=10)
    parser.add_argument("--rate", type=int, default=1_100, help="requests a second; 700,000 are prepared")
    options = parser.parse_args()
    prepare()
    with ours() as (port, process):
        server = psutil.Process(process.pid)
        megabytes, failed = [], 0
        for done, (_, response) in enumerate(
            offer(port, ORDINARY, options.rate, 60 * options.minutes + 5), 1
        ):
            failed += not response.startswith(b"HTTP/1.1 200")
            if done % options.rate == 0:
                megabytes.append(server.memory_info().rss / 1e6)
            if done % (60 * options.rate) == 0:
                resident = f"{min(megabytes):.0f} to {max(megabytes):.0f} MB resident"
                print(f"{done:9,} decisions, {failed} failed: {resident} in this minute", flush=True)
                megabytes.clear()


if __name__ == "__main__":
    main()
