"""The routes: one module for each resource, with a `router`, listed here."""

from lanewise_service.routes import backends, compilations, jobs, operations, pages, send_hints

ROUTERS = (
    compilations.router,
    jobs.router,
    backends.router,
    send_hints.router,
    operations.router,
    pages.router,
)
