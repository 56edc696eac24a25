- id: contrail-lint
  name: contrail lint
  description: Find what would cost lineage in Airflow DAGs and SQL files.
  entry: contrail lint
  language: python
  files: (?i)\.(py|sql|hql)$
  # One process sees a DAG together with the SQL files that it names.
  require_serial: true
  # Warnings do not fail, and pre-commit hides the output of a hook that passes.
  verbose: true
