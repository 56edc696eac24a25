"""A program that ends the runs of this machine's killed tasks. The scheduler starts it when there are any."""

from contrail.airflow.task import listener, transport

if __name__ == "__main__" and listener.activate():
    transport.end_killed_tasks()
