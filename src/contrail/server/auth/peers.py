"""Ask Linux which user is at the other end of a loopback connection. See sock_diag(7).

The answer is looked up for each request and never kept, since another user may have the same port a moment later.
"""

import ipaddress
import socket
import struct
import sys

Address = tuple[str, int]

_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_NLM_F_REQUEST = 1
_ANY_STATE = 0xFFFFFFFF
_NO_COOKIE = b"\xff" * 8
_TCP_LISTEN = 10

_HEADER = struct.Struct("=IHH8x")  # nlmsghdr: length, type, flags
_REQUEST = struct.Struct("=BB2xI48s")  # inet_diag_req_v2: family, protocol, states, socket
_SOCKET = struct.Struct("!HH16s16s4x8s")  # inet_diag_sockid: both ports, both addresses, cookie
_REPLY = struct.Struct("=xB62xII")  # inet_diag_msg: state, user, inode


def user_at(client: Address, server: Address) -> int | None:
    """The id of the user whose socket this is, or None where that cannot be told."""
    try:
        reply = _ask_kernel(client, server)
    except (OSError, ValueError):
        return None
    if _HEADER.unpack_from(reply)[1] != _SOCK_DIAG_BY_FAMILY:
        return None
    state, user, inode = _REPLY.unpack_from(reply, _HEADER.size)
    # A socket that its process has closed has no inode, and shows as root's. If none is left, a listener may show.
    if inode == 0 or state == _TCP_LISTEN:
        return None
    return int(user)


def _ask_kernel(client: Address, server: Address) -> bytes:
    if sys.platform != "linux":
        raise OSError("only Linux tells the user of a TCP connection")
    source, destination = ipaddress.ip_address(client[0]), ipaddress.ip_address(server[0])
    family = socket.AF_INET6 if source.version == 6 else socket.AF_INET
    wanted = _SOCKET.pack(client[1], server[1], source.packed, destination.packed, _NO_COOKIE)
    request = _REQUEST.pack(family, socket.IPPROTO_TCP, _ANY_STATE, wanted)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel:
        kernel.send(_HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST) + request)
        return kernel.recv(4096, socket.MSG_DONTWAIT)
