"""The routes: one module for each resource, with a `router`, listed here."""

from lanewise_service.routes import backends, compilations, jobs, operations

ROUTERS = (
    compilations.router,
    jobs.router,
    backends.router,
    operations.router,
)
