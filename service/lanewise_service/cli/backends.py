"""`lanewise backends`."""

import json
from typing import Annotated

import typer


def command(as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False) -> None:
    """List the back ends with their targets, artifact kinds and toolchains."""
    from lanewise.catalog import catalog

    found = catalog()
    if as_json:
        print(json.dumps(found, indent=2))
        return
    for backend in found["backends"]:
        versions = ", ".join(f"{name} {version}" for name, version in backend["toolchain"].items())
        print(f"{backend['name']}: {versions if backend['available'] else 'unavailable: ' + backend['reason']}")
        print(f"  targets:   {' '.join(backend['targets'])}")
        print(f"  artifacts: {' '.join(backend['artifact_kinds'])}")
