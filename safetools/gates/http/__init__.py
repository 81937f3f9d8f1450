"""The HTTP gate. urllib3, dnspython and the certificates are loaded by the first request."""

from safetools.gates.http.client import HttpClient, Response
from safetools.gates.http.settings import HttpKeywords, HttpSettings

__all__ = ["HttpClient", "HttpKeywords", "HttpSettings", "Response"]
