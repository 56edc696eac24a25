"""The catalog file, in which a team states what no run shows: owners, tags, aliases and dashboards."""
