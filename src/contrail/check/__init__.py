"""What a proposed change to DAG and SQL files would break, by the readers that the store knows."""
