"""Who is sent alerts, as each origin declares it."""

from collections import defaultdict
from collections.abc import Collection, Mapping

import msgspec
from sqlalchemy import select

from contrail.model import receiver_urls
from contrail.model.lineage import DatasetId
from contrail.store.database import ids
from contrail.store.database import tables as t
from contrail.store.database.db import Db
from contrail.store.read.alerts import Receiver


def replace(db: Db, origin: str, receivers: Collection[Receiver]) -> None:
    for receiver in receivers:
        receiver_urls.check(receiver.to)  # an export may have been edited
    db.execute(t.receivers.delete().where(t.receivers.c.origin == origin))
    bodies = [msgspec.json.encode(receiver) for receiver in receivers]
    db.insert(t.receivers, [(ids.digest(body), origin, body) for body in bodies])


def by_origin(db: Db) -> dict[str, list[Receiver]]:
    found = defaultdict(list)
    for row in db.rows(select(t.receivers).order_by(t.receivers.c.id)):
        found[row.origin].append(msgspec.json.decode(row.body, type=Receiver))
    return found


def rename_datasets(db: Db, new_names: Mapping[DatasetId, DatasetId]) -> None:
    """For an upgrade."""
    for origin, stated in by_origin(db).items():
        renamed = []
        for receiver in stated:
            datasets = dict.fromkeys(new_names.get(DatasetId(*name), name) for name in receiver.datasets)
            renamed.append(msgspec.structs.replace(receiver, datasets=tuple(datasets)))
        replace(db, origin, renamed)


def forget_datasets(db: Db, name_ids: Collection[int]) -> None:
    """For a purge. A receiver that asked for nothing else goes too, or it would hear of everything."""
    for origin, stated in by_origin(db).items():
        kept = []
        for receiver in stated:
            datasets = tuple(name for name in receiver.datasets if ids.name_id(*name) not in name_ids)
            if datasets or receiver.owners or receiver.patterns or not receiver.datasets:
                kept.append(msgspec.structs.replace(receiver, datasets=datasets))
        replace(db, origin, kept)
