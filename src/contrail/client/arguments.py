"""A question's arguments as JSON, which is how a server gets them."""

from collections.abc import Mapping
from typing import Any

import msgspec

from contrail.support.errors import ContrailError


def encode(arguments: Mapping[str, Any]) -> bytes:
    try:
        return msgspec.json.encode(arguments)
    except UnicodeError:
        raise ContrailError("an argument is not valid UTF-8") from None
    except (TypeError, RecursionError) as error:
        raise ContrailError(f"an argument is no text, number or list of those: {error}") from None
