"""confluent-kafka, and so the operators of Airflow's Kafka provider."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from contrail.capture import patching, recorder
from contrail.capture.patching import Call, Function
from contrail.capture.probe import Hook, Probe, observe, wrap
from contrail.capture.probes.brokers.topics import ANY_TOPIC, Client, Topics, report_deletion, tell, transaction_hooks
from contrail.capture.recording import Recording

_LIBRARY = "confluent_kafka"
_ARGUMENTS_BEFORE_CALLBACK = 4

_clients: dict[int, Client] = {}
"""By their ids, as a native client takes neither an attribute nor a weak reference."""
_with_own_callback: set[int] = set()
"""The producers whose settings have a callback for deliveries, which one for a single message would replace."""


def _noting_servers(initialise: Function) -> Function:
    def initialise_noted(native: Any, *args: Any, **kwargs: Any) -> None:
        with recorder.guarded("watching a Kafka client"):
            given = args[0] if args else kwargs.get("conf", {})
            settings = {**given, **kwargs} if isinstance(given, dict) else kwargs
            client = Client(str(settings.get("bootstrap.servers") or settings.get("metadata.broker.list") or ""))
            _clients[id(native)] = client
            _with_own_callback.discard(id(native))
            if callable(settings.get("on_delivery")):
                _with_own_callback.add(id(native))
                if args and "on_delivery" in given:
                    args = (given | {"on_delivery": partial(_on_delivery, client, given["on_delivery"])}, *args[1:])
        initialise(native, *args, **kwargs)

    return initialise_noted


def _attach_to_stand_in(stand_in: type, name: str) -> None:
    """The package, and perhaps Airflow's provider, have imported the native class already."""
    patching.wrap(stand_in, name, _noting_servers)
    patching.rebind_everywhere(stand_in.__name__, stand_in.__base__, stand_in)


def _on_delivery(client: Client, users_callback: Function | None, error: Any, message: Any) -> None:
    client.report_delivery(message.topic(), has_failed=error is not None)
    if users_callback is not None:
        users_callback(error, message)


def _topics_of(native: Any, recording: Recording) -> Topics | None:
    client = _clients.get(id(native))
    if client is None:
        recording.gap("used a Kafka client that was made before it could be watched", "library", _LIBRARY, ANY_TOPIC)
        return None
    return client.topics(recording)


def _producing(produce: Function) -> Function:
    def produce_watched(producer: Any, *args: Any, **kwargs: Any) -> Any:
        recording = recorder.active()
        topic = args[0] if args else kwargs.get("topic")
        client = _clients.get(id(producer))
        if recording is None or not isinstance(topic, str) or (client and topic in client.topics(recording).settled):
            return produce(producer, *args, **kwargs)
        if client and len(args) <= _ARGUMENTS_BEFORE_CALLBACK:
            key = "callback" if "callback" in kwargs else "on_delivery"
            callback = kwargs.get(key)
            if callable(callback) or (callback is None and id(producer) not in _with_own_callback):
                kwargs[key] = partial(_on_delivery, client, callback)
        # Counted first, since another thread may poll for its failure at once.
        tell(_topics_of, producer, lambda topics: topics.sent(topic))
        try:
            return produce(producer, *args, **kwargs)
        except Exception:
            tell(_topics_of, producer, lambda topics: topics.failed(topic))
            raise

    return produce_watched


def _batch_produced(recording: Recording, call: Call) -> None:
    topics = _topics_of(call.args[0], recording)
    if topics:
        for _ in range(call.result):
            topics.sent(call.argument(1, "topic"))


def _received(recording: Recording, call: Call) -> None:
    """The result is one message, several, or none. One with an error only tells of the consumer's state."""
    if call.result is None:
        return
    messages = [call.result] if hasattr(call.result, "topic") else call.result
    topics = _topics_of(call.args[0], recording)
    for message in messages:
        if topics and message.error() is None:
            topics.received(message.topic())


def _hooks() -> Iterator[Hook]:
    # The methods come first, while these names still stand for the native classes.
    native = "confluent_kafka.cimpl"
    yield wrap(f"{native}:Producer.produce", _producing)._replace(in_place=True)
    yield observe(f"{native}:Producer.produce_batch", _batch_produced, in_place=True, optional=True)
    for hook in transaction_hooks(f"{native}:Producer", _topics_of):
        yield hook._replace(in_place=True)
    yield observe(f"{native}:Consumer.poll", _received, in_place=True)
    yield observe(f"{native}:Consumer.consume", _received, in_place=True)
    yield observe(f"{native}:ShareConsumer.poll", _received, in_place=True, optional=True)
    yield Hook(f"{native}:Producer", _attach_to_stand_in)
    yield Hook(f"{native}:Consumer", _attach_to_stand_in)
    yield Hook(f"{native}:ShareConsumer", _attach_to_stand_in, optional=True)
    for name in ("SerializingProducer", "DeserializingConsumer", "DeserializingShareConsumer"):
        yield wrap(f"confluent_kafka:{name}", _noting_servers, optional=True)
    for name in ("delete_topics", "delete_records"):
        yield observe(f"confluent_kafka.admin:AdminClient.{name}", partial(report_deletion, _LIBRARY), optional=True)


PROBE = Probe(
    hooks=list(_hooks()),
    connections=["confluent_kafka.schema_registry", "confluent_kafka.avro.cached_schema_registry_client"],
    native_packages=[_LIBRARY],
)
