"""A contract for import-linter. Its own `acyclic_siblings` does not see a circle through a package's __init__."""

from grimp import ImportGraph
from importlinter import Contract, ContractCheck, output


class AcyclicPackages(Contract):
    def check(self, graph: ImportGraph, verbose: bool) -> ContractCheck:
        circles = [
            (*chain, package)
            for package in sorted(filter(graph.find_children, graph.modules))
            for importer in sorted(graph.find_modules_that_directly_import(package) - {package})
            if (chain := graph.find_shortest_chain(package, importer))
        ]
        return ContractCheck(kept=not circles, metadata={"circles": circles})

    def render_broken_contract(self, check: ContractCheck) -> None:
        for circle in check.metadata["circles"]:
            output.print_error(" -> ".join(circle))
