"""Stand-ins for database servers that cannot run here. Each speaks its vendor's protocol to the real client."""
