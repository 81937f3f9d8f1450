"""The address guard: only the public internet, and the networks that the operator lists.

The table is our own and is compared as integers. `ipaddress` only parses: its `is_global` differs between
Python releases, and calls multicast and NAT64 forms of loopback global.
"""

from collections.abc import Callable, Sequence
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from safetools.errors import Refused
from safetools.guards.text import quote
from safetools.guards.url import Url

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

PUBLIC = "public"
METADATA = "cloud metadata"

# The narrowest block that holds an address decides. Rows follow IANA's special-purpose registries, except
# those marked "stricter".
TABLE = {
    "0.0.0.0/0": PUBLIC,
    "0.0.0.0/8": "this network",  # RFC 791
    "10.0.0.0/8": "private",  # RFC 1918
    "100.64.0.0/10": "shared, as used by Tailscale and carrier NAT",  # RFC 6598
    "127.0.0.0/8": "loopback",  # RFC 1122
    "169.254.0.0/16": "link-local",  # RFC 3927
    "172.16.0.0/12": "private",  # RFC 1918
    "192.0.0.0/24": "protocol assignments",  # RFC 6890
    "192.0.0.9/32": PUBLIC,  # RFC 7723
    "192.0.0.10/32": PUBLIC,  # RFC 8155
    "192.0.2.0/24": "documentation",  # RFC 5737
    "192.88.99.0/24": "6to4 relays",  # RFC 7526
    "192.168.0.0/16": "private",  # RFC 1918
    "198.18.0.0/15": "benchmarking, as used by VPNs for stand-in addresses",  # RFC 2544
    "198.51.100.0/24": "documentation",  # RFC 5737
    "203.0.113.0/24": "documentation",  # RFC 5737
    "224.0.0.0/4": "multicast",  # RFC 5771; stricter
    "240.0.0.0/4": "reserved",  # RFC 1112
    "::/0": "not global unicast",  # RFC 4291; stricter
    "::1/128": "loopback",  # RFC 4291
    "2000::/3": PUBLIC,  # RFC 4291
    "2001::/23": "protocol assignments, with Teredo",  # RFC 2928, RFC 4380
    "2001:1::1/128": PUBLIC,  # RFC 7723
    "2001:1::2/128": PUBLIC,  # RFC 8155
    "2001:1::3/128": PUBLIC,  # RFC 9665
    "2001:3::/32": PUBLIC,  # RFC 7450
    "2001:4:112::/48": PUBLIC,  # RFC 7535
    "2001:20::/28": PUBLIC,  # RFC 7343
    "2001:30::/28": PUBLIC,  # RFC 9374
    "2001:db8::/32": "documentation",  # RFC 3849
    "2002::/16": "6to4",  # RFC 3056
    "3fff::/20": "documentation",  # RFC 9637
    "fc00::/7": "private",  # RFC 4193
    "fe80::/10": "link-local",  # RFC 4291
    # These hand out a machine's credentials, so only their exact address in `allow_networks` opens one.
    "100.100.100.200/32": METADATA,  # Alibaba, inside the block that Tailscale users allow
    "168.63.129.16/32": METADATA,  # Azure's platform address, in public space; stricter
    "169.254.0.23/32": METADATA,  # Tencent
    "169.254.42.42/32": METADATA,  # Scaleway
    "169.254.169.254/32": METADATA,  # AWS, Azure, Google and most others
    "169.254.170.2/32": METADATA,  # AWS ECS
    "169.254.170.23/32": METADATA,  # AWS EKS
    "192.0.0.192/32": METADATA,  # Oracle
    "fd00:42::42/128": METADATA,  # Scaleway
    "fd00:a9fe:a9fe::1/128": METADATA,  # Akamai
    "fd00:ec2::23/128": METADATA,  # AWS EKS
    "fd00:ec2::254/128": METADATA,  # AWS
    "fd20:ce::254/128": METADATA,  # Google
}

_BLOCKS = sorted(
    ((ip_network(block), kind) for block, kind in TABLE.items()), key=lambda row: -row[0].prefixlen
)
_ROWS = {
    version: [(int(block[0]), int(block[-1]), kind) for block, kind in _BLOCKS if block.version == version]
    for version in (4, 6)
}
_MAPPED = IPv6Network("::ffff:0:0/96")  # RFC 4291
_NAT64 = IPv6Network("64:ff9b::/96")  # RFC 6052
_VPN_STAND_INS = IPv4Network("198.18.0.0/15")
LOOPBACK = (IPv4Address("127.0.0.1"), IPv6Address("::1"))


def parse_address(text: str) -> Address:
    """Parse an IP address, giving IPv4 for an IPv4-mapped one. Raises Refused if it is malformed."""
    try:
        address = ip_address(text[1:-1] if text.startswith("[") and text.endswith("]") else text)
    except ValueError:
        raise Refused(f"{quote(text)} is not an IP address.", code="net.bad_address") from None
    return _inner(address) if address in _MAPPED else address


def _inner(address: Address) -> IPv4Address:
    """The IPv4 address in the last 32 bits."""
    return IPv4Address(address.packed[-4:])


def unwrap(address: Address) -> Address:
    """The address that packets end up at: for a NAT64 address the IPv4 one inside, otherwise itself."""
    return _inner(address) if address in _NAT64 else address


def _kind(address: Address) -> str:
    """What TABLE calls the narrowest block that holds the address."""
    number = int(address)
    kind = next(kind for first, last, kind in _ROWS[address.version] if first <= number <= last)
    # Oracle, OpenStack and private NAT64 prefixes put the IPv4 metadata address in the last 32 bits.
    if address.version == 6 and kind != PUBLIC and _kind(_inner(address)) == METADATA:
        return METADATA
    return kind


def _refusal(address: Address, allow_networks: Sequence[Network]) -> Refused | None:
    """The refusal for an address, or None if it is public or `allow_networks` admits it."""
    judged = unwrap(address)
    kind = _kind(judged)
    if kind == PUBLIC:
        return None
    for network in allow_networks:
        if judged in network and (kind != METADATA or network.num_addresses == 1):
            return None
    return _not_public(address, kind)


def _not_public(address: Address, kind: str) -> Refused:
    """Build the refusal. Only the log gets the address and its kind, or the model could map the network."""
    return Refused(
        "The host is not on the public internet. Only public sites can be fetched.",
        code="net.not_public",
        details={"address": str(address), "kind": kind, "setting": "allow_networks"},
    )


def check_address(text: str, allow_networks: Sequence[Network] = ()) -> Address:
    """Return the address to connect to. Raises Refused unless it is public or in `allow_networks`."""
    address = parse_address(text)
    if refusal := _refusal(address, allow_networks):
        raise refusal
    return address


def check_answers(answers: Sequence[str], allow_networks: Sequence[Network] = ()) -> list[Address]:
    """Check every address that DNS gave for one name. Raises Refused if any one of them is refused.

    The good ones are not used either, since no honest site has both public and internal addresses.
    """
    return [check_address(answer, allow_networks) for answer in answers]


def check_not_own(
    addresses: Sequence[Address], allow_networks: Sequence[Network], is_own: Callable[[Address], bool]
) -> None:
    """Raise Refused if one of the addresses is this machine's, and not in `allow_networks`.

    Even on a public address, a request from the machine itself skips the firewall in front of it.
    """
    for address in map(unwrap, addresses):
        if not any(address in network for network in allow_networks) and is_own(address):
            raise _not_public(address, "this machine")


def is_internal(address: Address, allow_networks: Sequence[Network]) -> bool:
    """Whether the address is in `allow_networks`, so that its pages count as private data.

    198.18.0.0/15 does not count: a VPN in "fake IP" mode gives such addresses to public sites.
    """
    judged = unwrap(address)
    return judged not in _VPN_STAND_INS and any(judged in network for network in allow_networks)


def is_localhost(host: str) -> bool:
    return host.rpartition(".")[2] == "localhost"  # RFC 6761, section 6.3


def check_host(url: Url, allow_networks: Sequence[Network] = ()) -> list[Address]:
    """Return the checked addresses of a host that is an IP address or `localhost`. Empty for any other.

    Raises Refused if the host has no address that is allowed.
    """
    if url.is_address:
        return [check_address(url.host, allow_networks)]
    if is_localhost(url.host):
        allowed: list[Address] = [each for each in LOOPBACK if not _refusal(each, allow_networks)]
        return allowed or [check_address(str(LOOPBACK[0]))]  # with none allowed, this call raises
    return []
