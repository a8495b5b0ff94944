"""The CPU benchmarks. See docs/performance.md."""
