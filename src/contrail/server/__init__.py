"""HTTP: ingest, Contrail's API, Marquez's API, login and the web app."""
