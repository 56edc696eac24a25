"""Test the live set-up, and say how to mend what is wrong. What needs Airflow runs in a process of its own."""
