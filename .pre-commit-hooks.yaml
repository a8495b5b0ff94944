- id: lanewise-check
  name: lanewise check
  description: Fails when a kernel that [tool.lanewise] lists gets worse than its baseline.
  entry: lanewise check
  language: python
  # pre-commit hands these to pip in its clone of this repository, so the hook gets the toolchains that CI gets.
  additional_dependencies: ["--constraint=constraints.txt"]
  # A hook with `files` is skipped by a commit that only deletes some. Unchanged kernels come from the cache.
  always_run: true
  pass_filenames: false
