"""Count what a tool ran for a task, such as dbt's models, as code of that task."""

import hashlib

from contrail.capture.observation import Observation
from contrail.model import facets
from contrail.model.facets import Json


def add_to(job_facets: Json, seen: Observation) -> None:
    """To the job's code facet, and to each output that one piece of the code made."""
    own = job_facets.get(facets.CODE, {})
    own_hash = own.get("hash", "")
    whole = own | _facet(own_hash, *(piece.hash for piece in seen.tool_code))
    job_facets[facets.CODE] = whole

    files = {piece.file for piece in seen.tool_code}
    if len(files) == 1 and None not in files and "file" not in own:
        whole |= {"file": files.pop(), "line": 1}

    has_own_sql = seen.queries and not seen.is_sql_generated
    if has_own_sql:
        return
    whole["coversSql"] = True
    # With this, an edit of one model is no change to the others of its task.
    hashes = {table: piece.hash for piece in seen.tool_code for table in piece.outputs}
    for name, access in seen.outputs.items():
        if name in hashes:
            access.facets = access.facets | {facets.CODE: _facet(own_hash, hashes[name])}


def _facet(*hashes: str) -> Json:
    digest = hashlib.sha256(" ".join(hashes).encode())
    return facets.facet(facets.CODE, hash=digest.hexdigest()[:32])
