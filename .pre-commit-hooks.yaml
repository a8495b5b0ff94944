- id: lanewise-check
  name: lanewise check
  description: Fails when a kernel that [tool.lanewise] lists gets worse than its baseline.
  entry: lanewise check
  language: python
  files: '\.(lw|mlir|ll|py)$|(^|/)(pyproject\.toml|lanewise-baseline\.json)$'
  pass_filenames: false
