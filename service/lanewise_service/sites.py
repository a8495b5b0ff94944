"""Keeps the pages of other sites from driving the service through a browser.

Such a page can send requests across sites, or have its own name resolve to the service (DNS rebinding). The browser
then takes the requests for same-origin ones, and only their Host gives them away.
"""

import ipaddress
import re
import socket
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache

from lanewise_service.problems import Problem
from lanewise_service.settings import Settings

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?", re.ASCII)
_LONGEST_AUTHORITY = 260


class Sites:
    def __init__(self, settings: Settings) -> None:
        self._allowed = settings.allowed_hosts
        self._own = ["localhost", "*.localhost", settings.host.lower(), *settings.allowed_hosts]
        # A page has no key, so a service with keys answers to any name that its operator has not ruled out.
        self._has_keys = bool(settings.api_keys)
        self._is_published = not is_loopback(settings.host)
        self._is_own = lru_cache(maxsize=64)(self._names_this_service)

    def check_host(self, headers: Mapping[bytes, bytes]) -> None:
        """A browser always sends a Host, so a request may have none."""
        if (host := headers.get(b"host")) and not self._is_own(host[: _LONGEST_AUTHORITY + 1]):
            named = f"{host.decode('latin-1')!r:.100}"
            raise Problem(403, "foreign-host", f"the Host {named} is not this service's; see LANEWISE_ALLOWED_HOSTS")

    def check_sender(self, headers: Mapping[bytes, bytes]) -> None:
        """Browsers send Sec-Fetch-Site over HTTPS and to loopback. Elsewhere, Origin marks all that can do harm."""
        site, origin = headers.get(b"sec-fetch-site"), headers.get(b"origin")
        sender = (origin or b"").partition(b"://")[2]
        if site is not None:
            is_own = site in (b"same-origin", b"none")
        else:  # a proxy in front of a service with keys may have rewritten the Host
            is_own = origin is None or self._has_keys or sender.lower() == headers.get(b"host", b"?").lower()
        if not is_own and host_name(sender) not in self._allowed:
            raise Problem(403, "cross-site", "a page of another site may not use this service")

    def _names_this_service(self, host: bytes) -> bool:
        if self._has_keys and not self._allowed:
            return True
        if (name := host_name(host)) is None:
            return False
        if any(fnmatchcase(name, pattern) for pattern in self._own):
            return True
        # No stranger can make an address, or a name without dots, stand for another machine.
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            return name == socket.gethostname().lower() or (self._is_published and "." not in name)
        return address.is_loopback or self._is_published


def host_name(authority: bytes) -> str | None:
    """`LocalHost.:80` gives `localhost`, and `[::1]:80` gives `::1`."""
    found = len(authority) <= _LONGEST_AUTHORITY and _AUTHORITY.fullmatch(authority.decode("latin-1").lower())
    return found[1] or found[2] if found else None


def is_loopback(host: str) -> bool:
    """Whether every address that `host` names is a loopback address."""
    if not host:
        return False
    return all(ipaddress.ip_address(address[0]).is_loopback for *_, address in socket.getaddrinfo(host, None))
