"""Reach remote assets: signing and retries."""

from __future__ import annotations

import datetime
import logging
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import requests
from urllib3 import Retry

from bldage_map.errors import BldageError

TIMEOUT_SECONDS = 60
BACKOFF_SECONDS = 1.0
SIGNED_HOSTS = ".blob.core.windows.net"
_TOKEN_SERVICE = "https://planetarycomputer.microsoft.com/api/sas/v1/token"
_TOKEN_MARGIN = datetime.timedelta(minutes=5)


def patient_retries() -> Retry:
    """Searches are POSTs, which urllib3 would not retry unasked. It honours Retry-After."""
    return Retry(
        total=5, backoff_factor=BACKOFF_SECONDS, status_forcelist=(429, 500, 502, 503, 504), allowed_methods=None
    )


class Signer:
    """Planetary Computer's tokens, one a container. Its own client has no time-out, and keeps a refused token."""

    def __init__(self) -> None:
        self._tokens: dict[str, tuple[str, datetime.datetime]] = {}
        self._lock = threading.Lock()

    def sign(self, href: str, refused: str | None = None) -> str:
        """`refused` is a signed address that has just failed; its token is not used again."""
        url = urlsplit(href)
        if not (url.hostname or "").endswith(SIGNED_HOSTS) or url.query:
            return href
        container = f"{url.netloc.partition('.')[0]}/{url.path.split('/')[1]}"
        with self._lock:
            token, expiry = self._tokens.get(container, ("", None))
            is_fresh = expiry is not None and expiry - _TOKEN_MARGIN >= datetime.datetime.now(datetime.UTC)
            if not is_fresh or refused == f"{href}?{token}":
                token, expiry = _new_token(container)
                self._tokens[container] = (token, expiry)
        return f"{href}?{token}"


def _new_token(container: str) -> tuple[str, datetime.datetime]:
    service = os.environ.get("PC_SDK_SAS_URL", _TOKEN_SERVICE)
    key = os.environ.get("PC_SDK_SUBSCRIPTION_KEY")
    try:
        with requests.Session() as session:
            session.mount(service, requests.adapters.HTTPAdapter(max_retries=patient_retries()))
            answer = session.get(
                f"{service}/{container}",
                headers={"Ocp-Apim-Subscription-Key": key} if key else {},
                timeout=TIMEOUT_SECONDS,
            )
        answer.raise_for_status()
        return answer.json()["token"], datetime.datetime.fromisoformat(answer.json()["msft:expiry"])
    except (OSError, KeyError, ValueError) as error:
        raise BldageError(f"Planetary Computer gave no access token: {error}. Run again later to resume.") from None


@contextmanager
def quiet_retries() -> Iterator[None]:
    """Without a handler, Python prints odc-stac's note on every read that is about to be retried."""
    quiet = logging.NullHandler()
    logging.getLogger("odc").addHandler(quiet)
    try:
        yield
    finally:
        logging.getLogger("odc").removeHandler(quiet)
