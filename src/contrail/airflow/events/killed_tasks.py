"""A program that ends the runs of this machine's killed tasks. The scheduler starts it when there are any."""

from contrail.airflow.events import transport
from contrail.airflow.task import listener

if __name__ == "__main__" and listener.activate():
    transport.execute_wills()
