"""kafka-python."""

from functools import partial
from typing import Any

from contrail.capture.patching import Call
from contrail.capture.probe import Probe, observe
from contrail.capture.probes.brokers.topics import Client, Topics, report_deletion, transaction_hooks
from contrail.capture.recording import Recording
from contrail.capture.weak_map import WeakMap

_clients: WeakMap[Client] = WeakMap()


def _client_of(owner: Any) -> Client:
    client = _clients.get(owner)
    if client is None:
        client = _clients[owner] = Client(owner.config["bootstrap_servers"])
    return client


def _topics_of(owner: Any, recording: Recording) -> Topics:
    return _client_of(owner).topics(recording)


def _sent(recording: Recording, call: Call) -> None:
    client, topic = _client_of(call.args[0]), call.argument(1, "topic")
    topics = client.topics(recording)
    if topic in topics.settled:
        return
    topics.sent(topic)
    call.result.add_callback(lambda _: client.report_delivery(topic, has_failed=False))
    call.result.add_errback(lambda _: client.report_delivery(topic, has_failed=True))


def _polled(recording: Recording, call: Call) -> None:
    """Iterating over a consumer polls too."""
    for partition, messages in call.result.items():
        if messages:
            _topics_of(call.args[0], recording).received(partition.topic)


PROBE = Probe(
    hooks=[
        observe("kafka.producer.kafka:KafkaProducer.send", _sent),
        *transaction_hooks("kafka.producer.kafka:KafkaProducer", _topics_of),
        observe("kafka.consumer.group:KafkaConsumer.poll", _polled),
        *(
            observe(f"kafka.admin:KafkaAdminClient.{name}", partial(report_deletion, "kafka"), optional=True)
            for name in ("delete_topics", "delete_records")
        ),
    ],
    connections=["kafka"],
)
