import typer

from contrail.cli.output import counted


def command() -> None:
    """Deliver the events that wait in the spool, to the server or else to the embedded store."""
    from contrail.delivery.object_spool import remote_spool
    from contrail.delivery.sender import Sender
    from contrail.delivery.spool import Spool
    from contrail.support import settings

    def deliver(spool: Spool) -> int:
        sender = Sender.from_settings()
        if sender:
            return spool.drain(sender.commit)
        from contrail.client import embedded
        from contrail.store import Store

        with Store(settings.embedded_store_url(), retention_days=settings.retention_days()) as store:
            return embedded.drain(store, spool)

    delivered = deliver(Spool.from_settings())
    shared = remote_spool()
    if shared:
        delivered += deliver(shared)
    typer.echo(f"Delivered {counted(delivered, 'event')}.")
