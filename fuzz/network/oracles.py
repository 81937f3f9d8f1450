"""What the address guard should say, worked out another way: from flat ranges, with no nesting."""

import posixpath
from ipaddress import IPv4Address, IPv6Address, ip_address
from urllib.parse import unquote

_CLOSED = """
    0.0.0.0 0.255.255.255           10.0.0.0 10.255.255.255         100.64.0.0 100.127.255.255
    127.0.0.0 127.255.255.255       168.63.129.16 168.63.129.16     169.254.0.0 169.254.255.255
    172.16.0.0 172.31.255.255       192.0.0.0 192.0.0.8             192.0.0.11 192.0.0.255
    192.0.2.0 192.0.2.255           192.88.99.0 192.88.99.255       192.168.0.0 192.168.255.255
    198.18.0.0 198.19.255.255       198.51.100.0 198.51.100.255     203.0.113.0 203.0.113.255
    224.0.0.0 255.255.255.255
"""
# Each pair is a first open address and the first closed one after it.
_OPEN = """
    2000:: 2001::             2001:1::1 2001:1::4       2001:3:: 2001:4::     2001:4:112:: 2001:4:113::
    2001:20:: 2001:40::       2001:200:: 2001:db8::     2001:db9:: 2002::     2003:: 3fff::
    3fff:1000:: 4000::
"""
MAPPED, NAT64 = 0xFFFF << 32, 0x64FF9B << 96
METADATA = ["169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "fd00:ec2::254"]


def _pairs(text):
    numbers = [int(ip_address(word)) for word in text.split()]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


CLOSED_V4, OPEN_V6 = _pairs(_CLOSED), _pairs(_OPEN)


def is_public(address):
    number = int(address)
    if address.version == 4 or number >> 32 << 32 in (MAPPED, NAT64):
        return not any(first <= number % 2**32 <= last for first, last in CLOSED_V4)
    return any(first <= number < end for first, end in OPEN_V6)


def around(version, numbers):
    """The addresses at and beside each number."""
    kind, size = (IPv4Address, 2**32) if version == 4 else (IPv6Address, 2**128)
    return [kind(each + step) for each in numbers for step in (-1, 0, 1) if 0 <= each + step < size]


EDGES = [
    *around(4, [each for pair in CLOSED_V4 for each in pair]),
    *around(6, [each for pair in OPEN_V6 for each in pair]),
    *around(6, [0, MAPPED, MAPPED + 2**32, NAT64, NAT64 + 2**32]),
]


def served_path(path, steps):
    """The segments that a server would serve, if it took these steps in this order."""
    for step in steps:
        if step == "decode":
            path = unquote(path)
        elif step == "drop parameters":
            path = "/".join(segment.split(";")[0] for segment in path.split("/"))
        elif step == "turn backslashes":
            path = path.replace("\\", "/")
    return posixpath.normpath("/" + path.lstrip("/")).split("/")[1:]
