"""The HTTP route and the page, as one ASGI app."""

from akasha_session.servers.http.app import ROUTE, HttpApp

__all__ = ["ROUTE", "HttpApp"]
