"""`lanewise backends`."""

import json
from typing import Annotated

import typer

from lanewise_service.cli import arguments


def command(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
    server: arguments.Server = None,
) -> None:
    """List the back ends with their targets, artifact kinds and toolchains."""
    from lanewise.catalog import catalog

    if server:
        from lanewise_service.client import Client

        with Client(server) as client:
            found = client.backends().model_dump(exclude_unset=True)
    else:
        found = catalog()
    if as_json:
        print(json.dumps(found, indent=2))
        return
    for backend in found["backends"]:
        versions = ", ".join(f"{name} {version}" for name, version in backend["toolchain"].items())
        print(f"{backend['name']}: {versions if backend['available'] else 'unavailable: ' + backend['reason']}")
        print(f"  targets:   {' '.join(backend['targets'])}")
        print(f"  artifacts: {' '.join(backend['artifact_kinds'])}")
        for limitation in backend.get("limitations", ()):
            print(f"  limited:   {limitation}")
    for gap in (found.get("confinement") or {}).get("gaps", ()):
        print(f"workers are not fully confined: {gap}")
