import pytest
from hypothesis import given
from hypothesis import strategies as st

from bldage_map.urls import without_secrets

secrets = st.text("abcXYZ019%/+=&'~_.-!*()@:", max_size=20).map("k{}k".format)


@given(secrets, st.sampled_from(["{}", "Cannot read {}: no answer.", "'{}' is odd", "/vsizip/{{{}}}/a.shp"]))
def test_only_the_secret_is_removed(secret, sentence):
    for url in (
        f"https://example.org:8080/a.tif?sig={secret}",
        f"https://example.org:8080/a.tif?{secret}",
        f"https://example.org:8080/a.tif?as=attachment; name=a&sig={secret}",
        f"https://me:{secret.replace('@', '')}@example.org:8080/a.tif",
        f"https://me@work:{secret.replace('/', '')}@example.org:8080/a.tif?sig={secret}",
    ):
        assert without_secrets(sentence.format(url)) == sentence.format("https://example.org:8080/a.tif")


@pytest.mark.parametrize(
    "text",
    ["landsat_19?5.tif", "Did you mean 'a.csv'? No.", "C:/me@work/a.tif", "https://example.org:80/a@2x.tif", "1909?"],
)
def test_other_text_is_kept(text):
    assert without_secrets(text) == text


@pytest.mark.parametrize(
    "location", ["PG:dbname=city password=SECRET user=me", "PG:password='SECRET too'", "MSSQL:server=db;PWD=SECRET;a=b"]
)
def test_a_databases_password_is_removed(location):
    shown = without_secrets(f"Cannot find {location} here")
    assert "SECRET" not in shown
    assert "too" not in shown
    assert shown.endswith(" here")
