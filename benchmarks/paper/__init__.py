"""The experiments of the PCIM paper, on our stand-ins. Plots go to docs/paper/."""

from benchmarks.bench import Bench


def run(bench: Bench) -> None:
    # Imported here, so that the other suites measure in a small process.
    from benchmarks.paper import convergence, interests, networks, recovery

    for experiment in (recovery, convergence, networks, interests):
        print(f"### {experiment.__doc__}\n", flush=True)
        experiment.run(bench)
