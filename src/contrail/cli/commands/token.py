import contextlib
import enum
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from contrail.cli.options import JsonOption, StoreOption
from contrail.cli.output import print_json

if TYPE_CHECKING:
    from contrail.client.remote import RemoteBackend
    from contrail.server.auth.tokens import Tokens

command = typer.Typer(help="Make, list and revoke the tokens that a server asks for.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="Whom the token is for, such as airflow-prod.")]


class Scope(enum.Enum):
    INGEST = "ingest"
    READ = "read"
    ADMIN = "admin"


@command.command()
def create(
    name: Name,
    scope: Annotated[Scope, typer.Option(case_sensitive=False, help="Send events, read, or do everything.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
) -> None:
    """Print a new token. Only its hash is stored, so it is never shown again."""
    with _tokens(store, create=True) as tokens:
        made = tokens.create_token(name, scope.value)
    if as_json:
        print_json(made)
    else:
        typer.echo(made["token"])


@command.command("list")
def list_tokens(as_json: JsonOption = False, store: StoreOption = None) -> None:
    """Show each token's name and scope."""
    with _tokens(store) as tokens:
        answer = tokens.list_tokens()
    if as_json:
        return print_json(answer)
    width = max((len(token["name"]) for token in answer["tokens"]), default=0)
    lines = [
        f"{token['name']:{width}}  {token['scope']:6}  made {token['created'][:10]}"
        + (f", revoked {token['revoked'][:10]}" if token["revoked"] else "")
        for token in answer["tokens"]
    ]
    return typer.echo("\n".join(lines) or "There are no tokens.")


@command.command()
def revoke(name: Name, as_json: JsonOption = False, store: StoreOption = None) -> None:
    """End a token on every replica, with the browser sessions that were opened with it."""
    from contrail.server.auth.tokens import check_name

    check_name(name)  # in a server's URL, a name such as `..` would lead elsewhere
    with _tokens(store) as tokens:
        answer = tokens.revoke_token(name)
    if as_json:
        print_json(answer)
    else:
        typer.echo(f"The token {name} is revoked.")


@contextlib.contextmanager
def _tokens(named: str | None, *, create: bool = False) -> Iterator["Tokens | RemoteBackend"]:
    """Not through `backend.connect`: revoking must not wait for the spool to be drained."""
    from contrail.client.backend import is_server, store_url
    from contrail.client.remote import RemoteBackend
    from contrail.server.auth.tokens import Tokens
    from contrail.store import Store
    from contrail.support import settings

    url = store_url(named)
    if is_server(url):
        with contextlib.closing(RemoteBackend(url)) as server:
            yield server
    else:
        with Store(url, create=create or url == settings.embedded_store_url()) as store:
            yield Tokens(store)
