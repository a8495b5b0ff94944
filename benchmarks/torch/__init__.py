"""Whole models through `torch.compile`. See docs/performance.md."""
