name: Lanewise check
description: Fails the build when a kernel's lanes, threads or memory accesses get worse than its baseline.
branding: {icon: align-justify, color: blue}

inputs:
  files:
    description: Kernel files or folders, one a line. The default is `files` under [tool.lanewise] in pyproject.toml.
  targets:
    description: Named targets, with commas or spaces between them. The default is `targets` under [tool.lanewise].
  include:
    description: Patterns, one a line. Only the kernels so named are checked.
  exclude:
    description: Patterns, one a line, of the kernels to leave out.
  max-slowdown:
    description: The factor by which a kernel's estimated cycles may grow. The default is the table's, or else 2.
  baseline:
    description: The baseline's path.
  extras:
    description: The extras to install, such as `cuda,mlir`. A server needs none.
  server:
    description: The URL of a Lanewise service that compiles in the runner's place.
  api-key:
    description: That service's key.
  working-directory:
    description: Where to run.
    default: .

outputs:
  reports:
    description: A folder that holds lanewise.sarif, lanewise.xml, lanewise.json, lanewise.html and lanewise.md.
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.11"
        # The job's later steps keep their own Python. Ours then needs LD_LIBRARY_PATH: in a container, the tool
        # cache is not where that Python was built to look for libpython.
        update-environment: false
    - name: Install Lanewise
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/lanewise"
        cd "$GITHUB_ACTION_PATH"
        "$RUNNER_TEMP/lanewise/bin/pip" install --quiet --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"
    - id: check
      name: Check the kernels
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        FILES: ${{ inputs.files }}
        TARGETS: ${{ inputs.targets }}
        INCLUDE: ${{ inputs.include }}
        EXCLUDE: ${{ inputs.exclude }}
        MAX_SLOWDOWN: ${{ inputs.max-slowdown }}
        BASELINE: ${{ inputs.baseline }}
        LANEWISE_SERVER: ${{ inputs.server }}
        LANEWISE_API_KEY: ${{ inputs.api-key }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        reports=$(mktemp -d "$RUNNER_TEMP/lanewise-reports.XXXXXX")
        echo "reports=$reports" >> "$GITHUB_OUTPUT"
        arguments=(--format github --target "${TARGETS//[[:space:]]/,}" ${BASELINE:+"--baseline=$BASELINE"})
        arguments+=(${MAX_SLOWDOWN:+"--max-slowdown=$MAX_SLOWDOWN"})
        for report in sarif:sarif junit:xml json:json html:html markdown:md; do
          arguments+=(--report "${report%:*}=$reports/lanewise.${report#*:}")
        done
        add_lines() {
          while IFS=$' \t\r' read -r line; do
            [[ -z $line ]] || arguments+=("$1$line")
          done <<< "$2"
        }
        add_lines --include= "$INCLUDE"
        add_lines --exclude= "$EXCLUDE"
        arguments+=(--)
        add_lines "" "$FILES"
        status=0
        "$RUNNER_TEMP/lanewise/bin/lanewise" check "${arguments[@]}" || status=$?
        [[ ! -f $reports/lanewise.md ]] || cat "$reports/lanewise.md" >> "$GITHUB_STEP_SUMMARY"
        exit "$status"
