"""This computer's address on the local network, read from its own interfaces. Nothing is sent."""

from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path

import ifaddr

_ROUTES = Path("/proc/net/route")
_VIRTUAL = ("docker", "br-", "bridge", "veth", "virbr", "vmnet", "vbox", "tun", "utun", "wg", "tailscale", "zt")
_VIRTUAL_ON_WINDOWS = ("virtual", "vmware", "vpn", "tap-", "wireguard")
"""How the names of interfaces to containers, virtual machines and VPNs begin, and what Windows' names contain."""


def lan_address(version: int) -> str | None:
    """The IPv4 or IPv6 address that a phone on the same network is likeliest to reach. None with no network."""
    routed = _default_interfaces()

    def rank(name: str, address: IPv4Address | IPv6Address) -> tuple[bool, ...]:
        virtual = name.lower().startswith(_VIRTUAL) or any(word in name.lower() for word in _VIRTUAL_ON_WINDOWS)
        return virtual, name not in routed, not str(address).startswith("192.168."), not address.is_private

    found = [
        (adapter.nice_name, ip_address(own.ip if isinstance(own.ip, str) else own.ip[0]))
        for adapter in ifaddr.get_adapters()
        for own in adapter.ips
    ]
    usable = [(name, at) for name, at in found if at.version == version and not (at.is_loopback or at.is_link_local)]
    return str(min(usable, key=lambda each: rank(*each))[1]) if usable else None


def _default_interfaces() -> set[str]:
    """The interfaces that have a default route. Only Linux lists them in a file."""
    with suppress(OSError):
        rows = map(str.split, _ROUTES.read_text(errors="replace").splitlines())
        return {row[0] for row in rows if row[1:2] == ["00000000"]}
    return set()
