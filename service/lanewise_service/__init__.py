"""The HTTP service and the `lanewise` command."""
