#!/usr/bin/python3
"""Clusters MNIST's test digits by k-means and by presets of RIM, with several seeds each.

The odd digits train a model and name its clusters, and the even ones are scored."""
import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from figures import DATA, Figure, report

DIGITS = DATA / "digits/t10k-images-idx3-ubyte.gz"
LIMITS = {"kmeans": 83.0, "rim": 74.0, "vaerim": 74.0}  # of the mean accuracy, in percent


def cluster(program: str, method: str, seed: int, threads: int) -> tuple[float, int]:
    """Returns the accuracy, and the number of clusters in use."""
    common = ["--seed", str(seed), "--set", f"cpu.threads={threads}"]
    with tempfile.TemporaryDirectory() as folder:
        model, rule = ("raw", "kmeans=50") if method == "kmeans" else (str(Path(folder) / "model"), "largest")
        if method != "kmeans":
            subprocess.run([program, "train", f"{DIGITS}@odd", "--config", method, "--out", model, "--quiet", *common], check=True)
        scores = subprocess.run([program, "eval", f"{DIGITS}@even", "--train", f"{DIGITS}@odd", "--model", model, "--method", rule,
                                 "--json", *common], check=True, stdout=subprocess.PIPE).stdout
    result = json.loads(scores)["results"][0]
    return result["accuracy"], result["clusters"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("methods", nargs="*", default=list(LIMITS), help="kmeans, presets or files of settings")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    if options.seeds < 2:
        parser.error("a spread needs at least two seeds")
    if not DIGITS.exists():
        print(f"skipped: there is no {DIGITS}")
        return 0
    figures: list[Figure] = []
    for method in options.methods:
        accuracies, clusters = zip(*(cluster(options.program, method, seed + 1, options.threads) for seed in range(options.seeds)))
        mean = statistics.mean(accuracies)
        print(f"{method}: {mean:.1f}% +- {statistics.stdev(accuracies):.1f} ({', '.join(f'{a:.1f}' for a in accuracies)}), "
              f"{min(clusters)} to {max(clusters)} clusters", flush=True)
        if method in LIMITS:
            figures.append((f"digits clustered by {method}, %", mean, ">=", LIMITS[method]))
    return report(figures)


if __name__ == "__main__":
    sys.exit(main())
