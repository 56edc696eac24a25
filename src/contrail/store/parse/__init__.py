"""Read what an event says about lineage. Nothing here touches the database."""
