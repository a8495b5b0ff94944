"""Reads LLVM IR as text, with no toolchain: its definitions, its debug information and its symbols' names."""
