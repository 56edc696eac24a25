"""The DAGs of a folder and all that their tasks would do with data, for `contrail scan dags`.

- `files` chooses the files, as Airflow does.
- `building` walks one of them, and gives the DAGs and tasks of `structure` under the names that Airflow gives.
- `work` walks one task, and gives the list of `operations`. It reads Airflow's own `operators`, `commands`, and calls
  of the libraries for `databases`, `storage` and the rest (`libraries`). Whatever none of them knows is a gap.
"""
