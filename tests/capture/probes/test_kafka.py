import abc
import contextlib
import logging
import subprocess
import sys
import uuid

import confluent_kafka
import confluent_kafka.admin
import kafka
import pytest

from contrail.model.names import standard_namespace
from tests.support.programs import free_port
from tests.support.recording import record

pytestmark = pytest.mark.filterwarnings("ignore")

MOCK = {"api_version": (2, 1)}
"""kafka-python cannot read the mock cluster's list of versions."""


@pytest.fixture(autouse=True)
def probes():
    with record():  # a client is watched only if it is made after this
        pass


@pytest.fixture
def prefix():
    return f"t{uuid.uuid4().hex}."


@pytest.fixture
def settings(kafka_servers):
    return {"bootstrap.servers": ",".join(reversed(kafka_servers)), "log_level": 0}


def namespaces(seen):
    return {name.namespace for name in (*seen.observation.inputs, *seen.observation.outputs)}


def fill(settings, topic):
    producer = confluent_kafka.Producer(settings)
    producer.produce(topic, b"SECRET", partition=0)
    assert producer.flush(30) == 0


def test_a_cluster_has_one_name():
    spellings = ["kafka://b:9092,a:9092", "kafka://A,b", "kafka://me:x,y@a"]
    assert {standard_namespace(spelling) for spelling in spellings} == {"kafka://a:9092"}


@pytest.mark.parametrize("kind", ["Producer", "SerializingProducer"])
def test_a_produced_topic_is_an_output(kind, settings, prefix, kafka_servers):
    heard = []
    producer = getattr(confluent_kafka, kind)(settings)
    with record(prefix) as seen:
        producer.produce(f"{prefix}a", value=b"1", on_delivery=lambda error, message: heard.append(message.value()))
        producer.flush(30)
        producer.produce(topic=f"{prefix}unflushed", value=b"2")
    assert (seen.flow, heard) == ("> a unflushed", [b"1"])
    assert namespaces(seen) == {f"kafka://{kafka_servers[0]}"}


def test_a_subclass_of_a_producer_and_its_batch(settings, prefix):
    class Own(confluent_kafka.Producer, abc.ABC):
        pass

    with record(prefix) as seen:
        Own(settings).produce_batch(f"{prefix}a", [{"value": b"1"}])
    assert seen.flow == "> a"


@pytest.mark.parametrize("callback_in", ["nothing", "settings", "call"])
def test_a_topic_whose_messages_all_failed_is_no_output(callback_in):
    errors = []
    given = {callback_in: {"on_delivery": lambda error, message: errors.append(error.name())}}
    unreachable = {"bootstrap.servers": f"127.0.0.1:{free_port()}", "message.timeout.ms": 20, "log_level": 0}
    with record() as seen:
        producer = confluent_kafka.Producer(unreachable | given.get("settings", {}))
        for _ in range(2):
            producer.produce("lost", b"1", **given.get("call", {}))
        with pytest.raises(confluent_kafka.KafkaException):
            producer.produce("too_large", b"1" * 2_000_000)
        producer.flush(30)
    assert seen.flow == ">"
    assert errors == ([] if callback_in == "nothing" else ["_MSG_TIMED_OUT"] * 2)


def test_only_a_committed_transaction_writes(settings, prefix):
    with record(prefix) as seen:
        producer = confluent_kafka.Producer(settings | {"transactional.id": prefix})
        producer.init_transactions(30)
        ends = {"kept": producer.commit_transaction, "aborted": producer.abort_transaction, "open": producer.flush}
        for topic, end in ends.items():
            producer.begin_transaction()
            producer.produce(prefix + topic, b"1")
            producer.flush(30)
            end(30)
    assert seen.flow == "> kept"


@pytest.mark.parametrize(("kind", "method"), [("Consumer", "consume"), ("DeserializingConsumer", "poll")])
def test_a_topic_is_read_once_a_message_arrives(kind, method, settings, prefix):
    fill(settings, f"{prefix}full")
    with record(prefix) as seen:
        consumer = getattr(confluent_kafka, kind)(settings | {"group.id": prefix})
        consumer.assign([confluent_kafka.TopicPartition(prefix + topic, 0, 0) for topic in ("full", "empty")])
        assert getattr(consumer, method)(timeout=30)
        consumer.close()
    assert seen.flow == "full >"


def test_a_child_reports_its_failures_too(settings, prefix):
    program = f"""
from confluent_kafka import Producer
producer = Producer({settings!r})
producer.produce("{prefix}kept", b"1")
producer.flush(30)
for _ in range(2):
    try:
        producer.produce("{prefix}too_large", b"1" * 2_000_000)
    except Exception:
        pass
"""
    with record(prefix) as seen:
        subprocess.run([sys.executable, "-c", program], check=True)
    assert seen.flow == "> kept"


def test_a_log_handlers_topic_is_no_output(settings, prefix):
    class ToKafka(logging.Handler):
        def emit(self, record):
            confluent_kafka.Producer(settings).produce(f"{prefix}logs", b"1")

    with record(prefix) as seen:
        ToKafka().handle(logging.makeLogRecord({}))
    assert seen.flow == ">"


def test_deleting_a_topic_is_a_gap(settings, prefix):
    with record() as seen:
        confluent_kafka.admin.AdminClient(settings).delete_topics([prefix])
    assert [gap.systems for gap in seen.observation.gaps] == [("kafka://",)]


def test_kafka_python(settings, kafka_servers, prefix):
    fill(settings, f"{prefix}in")
    with record(prefix) as seen:
        consumer = kafka.KafkaConsumer(bootstrap_servers=kafka_servers[::-1], consumer_timeout_ms=30_000, **MOCK)
        producer = kafka.KafkaProducer(bootstrap_servers=",".join(kafka_servers), **MOCK)
        with contextlib.closing(consumer), contextlib.closing(producer):
            consumer.assign([kafka.TopicPartition(f"{prefix}in", 0)])
            consumer.seek_to_beginning()
            producer.send(f"{prefix}out", next(consumer).value).get(30)
    assert seen.flow == "in > out"
    assert namespaces(seen) == {f"kafka://{kafka_servers[0]}"}


def test_kafka_pythons_failed_message(kafka_servers, prefix):
    with record(prefix) as seen:
        producer = kafka.KafkaProducer(bootstrap_servers=kafka_servers, linger_ms=20_000, **MOCK)
        future = producer.send(f"{prefix}lost", b"1")
        producer._sender.force_close()  # fails what is waiting, which the mock cluster cannot be made to do
        with pytest.raises(kafka.errors.KafkaError):
            future.get(30)
    assert seen.flow == ">"


def test_kafka_pythons_transactions(kafka_servers, prefix):
    with record(prefix) as seen:
        producer = kafka.KafkaProducer(bootstrap_servers=kafka_servers, transactional_id=prefix, **MOCK)
        producer.init_transactions()
        for topic, end in {"aborted": producer.abort_transaction, "kept": producer.commit_transaction}.items():
            producer.begin_transaction()
            producer.send(prefix + topic, b"1").get(30)
            end()
        producer.close()
    assert seen.flow == "> kept"
