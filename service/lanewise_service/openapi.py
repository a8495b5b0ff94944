"""Prints the API's description. `make openapi` writes it to openapi.yaml."""

import yaml

from lanewise_service.app import create_app

if __name__ == "__main__":
    print(yaml.dump(create_app().openapi(), Dumper=yaml.SafeDumper, sort_keys=False, width=120), end="")
