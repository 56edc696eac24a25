"""`contrail scan dbt`: a project's manifest and catalog, as facts."""
