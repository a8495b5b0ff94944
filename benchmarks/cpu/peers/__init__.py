"""One module for each contestant. Its `prepare(problem)` gives a `Prepared`, or None if it cannot run that kernel."""
