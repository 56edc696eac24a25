"""Whether another user of this machine could open a file. `os.access` answers only for this process."""

import os
import pwd
import struct
from pathlib import Path

# The tags of an access control list's entries, as Linux stores them. See acl(5).
_NAMED_USER, _OWN_GROUP, _NAMED_GROUP = 2, 4, 8
_ENTRY = struct.Struct("<HHI")


def could_open(user: int, path: Path, wanted: int) -> bool:
    """`wanted` is `os.R_OK`, with or without `os.W_OK`. The user must also get through each folder on the way."""
    groups = _groups_of(user)
    try:
        real = path.resolve(strict=True)
        is_reachable = all(_permits(folder, user, groups, os.X_OK) for folder in real.parents)
        return is_reachable and _permits(real, user, groups, wanted)
    except OSError:
        return False


def _groups_of(user: int) -> set[int]:
    try:
        account = pwd.getpwuid(user)
    except KeyError:
        return set()
    return set(os.getgrouplist(account.pw_name, account.pw_gid))


def _permits(path: Path, user: int, groups: set[int], wanted: int) -> bool:
    """The first of these that fits decides: the owner, a named user, the groups, all others."""
    status = path.stat()
    if user == status.st_uid:
        return (status.st_mode >> 6) & wanted == wanted

    # Where a file has a list, the group's bits of its mode are the most that any entry grants.
    mask = (status.st_mode >> 3) & 7
    entries = _access_list(path) or [(_OWN_GROUP, mask, 0)]
    as_user = [bits for tag, bits, whom in entries if tag == _NAMED_USER and whom == user]
    as_member = [bits for tag, bits, whom in entries if tag == _NAMED_GROUP and whom in groups]
    if status.st_gid in groups:
        as_member += [bits for tag, bits, _ in entries if tag == _OWN_GROUP]
    fitting = as_user or as_member
    if fitting:
        return any(bits & mask & wanted == wanted for bits in fitting)
    return status.st_mode & wanted == wanted


def _access_list(path: Path) -> list[tuple[int, int, int]]:
    try:
        stored = os.getxattr(path, "system.posix_acl_access")
    except OSError:  # it has none
        return []
    return list(_ENTRY.iter_unpack(stored[4:]))
