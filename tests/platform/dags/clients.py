"""The providers' own operators for Kafka, SFTP and FTP."""

import os

from airflow.providers.apache.kafka.operators.consume import ConsumeFromTopicOperator
from airflow.providers.apache.kafka.operators.produce import ProduceToTopicOperator
from airflow.providers.ftp.operators.ftp import FTPFileTransmitOperator
from airflow.providers.sftp.operators.sftp import SFTPOperator
from airflow.sdk import DAG, chain

FOLDER = os.environ["TEST_DATA"]


def lines():
    with open(f"{FOLDER}/again.csv") as file:
        yield from ((line, line) for line in file)


def save(message):
    with open(f"{FOLDER}/received.csv", "ab") as file:
        file.write(message.value())


with DAG("clients"):
    chain(
        SFTPOperator(
            task_id="sftp",
            ssh_conn_id="partner",
            operation="get",
            remote_filepath="orders.csv",
            local_filepath=f"{FOLDER}/orders.csv",
        ),
        FTPFileTransmitOperator(task_id="ftp_put", local_filepath=f"{FOLDER}/orders.csv", remote_filepath="orders.csv"),
        FTPFileTransmitOperator(
            task_id="ftp_get", operation="get", local_filepath=f"{FOLDER}/again.csv", remote_filepath="/home/orders.csv"
        ),
        ProduceToTopicOperator(task_id="produce", topic="orders", producer_function=lines),
        ConsumeFromTopicOperator(
            task_id="consume", topics=["orders"], apply_function=save, max_messages=1, max_batch_size=1
        ),
    )
