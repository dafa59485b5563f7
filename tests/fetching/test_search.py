"""What a STAC API is asked for."""

import datetime
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import shapely

from bldage_map import fetch
from tests.fetching.archive import make_item

ITEM = make_item(5, datetime.date(1990, 6, 1), 198, shapely.box(5, 51, 7, 53))
ITEM["assets"] = {name: {"href": f"http://127.0.0.1/{name}.TIF"} for name in ITEM["assets"]}


def only(value, paths):
    """What the fields extension leaves of an item."""
    if [] in paths:
        return value
    return {
        key: only(inner, [path[1:] for path in paths if path[0] == key])
        for key, inner in value.items()
        if any(path[0] == key for path in paths)
    }


class Api(BaseHTTPRequestHandler):
    def do_GET(self):
        classes = ["core", "item-search", *(f"item-search#{name}" for name in self.server.extensions)]
        search = {
            "rel": "search",
            "type": "application/geo+json",
            "method": "POST",
            "href": f"{self.server.url}/search",
        }
        root = {"type": "Catalog", "stac_version": "1.0.0", "id": "api", "description": "api", "links": [search]}
        self.answer(200, root | {"conformsTo": [f"https://api.stacspec.org/v1.0.0/{name}" for name in classes]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.searches.append(request)
        item = ITEM
        if "fields" in request:
            item = only(ITEM, [self.server.split(name) for name in request["fields"]["include"]])
        self.answer(200 if request["limit"] <= self.server.max_limit else 400, {"features": [item]})

    def answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def api(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Api) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.extensions = ["query", "fields"]
        server.max_limit = 1000
        server.split = lambda name: name.split(".")
        server.searches = []

        def scenes(bbox="5.5,52,5.6,52.1", **options):
            result = fetch(tmp_path / "city.tif", bbox=bbox, catalog=server.url, years="1990", dry_run=True, **options)
            return result.years[0].scenes

        server.scenes = scenes
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_search_asks_for_full_pages_of_tier_1_and_few_fields(api):
    assert api.scenes() == [ITEM["id"]]
    (request,) = api.searches
    assert (request["limit"], request["query"]) == (1000, {"landsat:collection_category": {"eq": "T1"}})
    assert "assets.nir08.href" in request["fields"]["include"]


def test_extensions_that_are_not_offered_are_not_used(api):
    api.extensions = []
    assert api.scenes() == [ITEM["id"]]
    assert [request.keys() & {"query", "fields"} for request in api.searches] == [set()]


@pytest.mark.parametrize(("setting", "value"), [("max_limit", 100), ("split", lambda name: [name])])
def test_a_server_with_small_pages_or_no_nested_fields_gets_a_plain_search(api, setting, value):
    setattr(api, setting, value)
    assert api.scenes() == [ITEM["id"]]
    assert [request["limit"] for request in api.searches] == [1000, 100]


def test_a_search_shows_progress_unless_quiet(api, capsys):
    api.scenes(quiet=True)
    assert capsys.readouterr().err == ""
    api.scenes()
    assert capsys.readouterr().err.splitlines() == [f"Searching {api.url}", "Found 1 scenes"]
