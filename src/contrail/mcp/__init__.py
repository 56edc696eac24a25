"""The read-only questions as tools for AI assistants, in the Model Context Protocol."""

import importlib.util

from contrail.support.errors import ContrailError


def require_sdk() -> None:
    """It is an extra, and slow to import. So only `mcp.server` imports it, and that is imported at its first use."""
    # Releases before 2 have another interface, and lack this package.
    if importlib.util.find_spec("mcp") is None or importlib.util.find_spec("mcp_types") is None:
        raise ContrailError("MCP needs release 2 of the package mcp: pip install 'airflow-contrail[mcp]'")
