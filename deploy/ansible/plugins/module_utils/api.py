"""Requests to an allot server, for the module and the lookup."""

from __future__ import annotations

import json
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import quote, urlencode

from ansible.module_utils.urls import open_url

RETRY_PAUSES = (0.5, 1, 2)


class AllotError(Exception):
    """`code` is allot's own, and None if the answer was not allot's."""

    def __init__(
        self, message: str, code: str | None = None, is_outage: bool = True
    ) -> None:
        super().__init__(message)
        self.code = code
        self.is_outage = is_outage


class Pool:
    def __init__(
        self, url: str, name: str, token: str | None, ca_cert: str | None
    ) -> None:
        self._url = f"{url.rstrip('/')}/v1/pools/{segment(name)}"
        self._token = (token or "").strip()
        self._ca_cert = ca_cert or None

    def request(
        self, method: str, path: str = "", body: Any = None, **query: Any
    ) -> Any:
        """Retries in an outage. Every write is safe to repeat."""
        given = {name: value for name, value in query.items() if value is not None}
        url = f"{self._url}{path}?{urlencode(given)}"
        for pause in RETRY_PAUSES:
            try:
                return self._send(method, url, body)
            except AllotError as error:
                if not error.is_outage:
                    raise
            time.sleep(pause)
        return self._send(method, url, body)

    def _send(self, method: str, url: str, body: Any) -> Any:
        # The library's own complaint about such a header would quote it.
        if not (self._token.isascii() and self._token.isprintable()):
            raise AllotError(
                "the token has several lines, or a stray character", is_outage=False
            )
        try:
            answer = open_url(
                url,
                method=method,
                data=None if body is None else json.dumps(body),
                headers={"Authorization": f"Bearer {self._token}"}
                if self._token
                else {},
                ca_path=self._ca_cert,
                follow_redirects="none",
                use_netrc=False,
                timeout=300,
            )
            if answer.headers.get("Allot-Version") is None:
                raise AllotError("the answer is not allot's; check the url")
            return json.load(answer)
        except HTTPError as error:
            raise _refusal(error) from None
        except (OSError, HTTPException, ValueError) as error:
            raise AllotError(f"cannot reach allot: {error}") from None


def segment(name: str) -> str:
    return quote(str(name), safe="")


def _refusal(error: HTTPError) -> AllotError:
    if error.headers.get("Content-Type") != "application/problem+json":
        return AllotError(f"the answer is {error.code}, and not allot's; check the url")
    problem = json.load(error)
    message = f"{problem.get('detail')} ({error.code} {problem.get('code')})"
    return AllotError(message, problem.get("code"), is_outage=error.code == 503)
