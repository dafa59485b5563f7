"""Remote locations, and the one place where their passwords and tokens are removed."""

import logging
import re
from functools import cache
from typing import Any
from urllib.parse import parse_qs

# A path made from a URL keeps only one slash. A colon that starts no port starts a password, which may hold anything.
_CREDENTIALS = re.compile(r"(?<=\w\w:/)(/?)(?:[^/\s?:]+:(?!\d+[/?\s])[^\s@]*@)?(?:[^/\s?]*@)?")
# It runs over a space if more parameters follow, and leaves a sentence its punctuation.
_QUERY = r"\?(?:[^\s}]*\s(?=[^\s?]*&\w+=))*[^\s}]*?(?=['\"`).,:;]*\s|}|$)"
# GDAL and urllib3 name a file without its host, so a query also counts after a suffix, or if it has a key.
_BEFORE_QUERY = r"\w\w:/[^\s?]*|\.[A-Za-z]\w*(?=\?\w)|(?=\?[\w%.-]+=)"
_QUERIES = re.compile(f"({_BEFORE_QUERY}){_QUERY}")
# As in GDAL's connection strings for databases.
_PASSWORD = re.compile(r"(?<=[ ;:])(?:password|pwd)=(?:'[^']*'|[^\s;]*)", re.IGNORECASE)
_GDAL_OPTIONS = re.compile(rf"/vsicurl({_QUERY})")
_WEB_ADDRESS = re.compile(r"(?:/vsicurl(?:_streaming)?/)?(https?://.*)", re.IGNORECASE)
_LIBRARIES_THAT_LOG_URLS = ("distributed", "odc", "pyogrio", "pystac", "rasterio", "urllib3")


def is_remote(location: str) -> bool:
    return "://" in location or location.startswith("/vsi")


def web_address(location: str) -> str | None:
    """The HTTP address that a location stands for, if any.

    >>> web_address("/vsicurl?use_head=no&url=https%3A%2F%2Fexample.org%2Fa.csv")
    'https://example.org/a.csv'
    """
    match = _WEB_ADDRESS.fullmatch(_GDAL_OPTIONS.sub(_as_plain_vsicurl, location))
    return match[1] if match else None


def without_secrets(text: str) -> str:
    """Text with the credentials and queries of its URLs removed.

    >>> without_secrets("Cannot read https://me:word@example.org/a.tif?sig=abc: no answer")
    'Cannot read https://example.org/a.tif: no answer'
    """
    text = _GDAL_OPTIONS.sub(_as_plain_vsicurl, text)
    text = _CREDENTIALS.sub(r"\1", text)
    text = _QUERIES.sub(r"\1", text)
    return _PASSWORD.sub("", text)


def _as_plain_vsicurl(match: re.Match[str]) -> str:
    options = parse_qs(match[1].removeprefix("?"))
    return "/vsicurl/" + options.get("url", [""])[0]


@cache
def scrub_library_logs() -> None:
    """Libraries log the addresses that they read. This lasts for the process, since a stack is read lazily."""
    make_record = logging.getLogRecordFactory()

    def make_scrubbed_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        if (record.name or "").startswith(_LIBRARIES_THAT_LOG_URLS):
            text = logging.Formatter().format(record)
            scrubbed = without_secrets(text)
            if scrubbed != text:
                record.msg = record.message = scrubbed
                record.args = ()
                record.exc_info = record.exc_text = None
        return record

    logging.setLogRecordFactory(make_scrubbed_record)
