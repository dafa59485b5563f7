import numpy as np
import pandas as pd
import pytest
import rasterio

from bldage_map import InputError, evaluate, import_table, open_stack
from tests.features.reference import features_of
from tests.support import read, read_inputs

BANDS = ["Blue", "Green", "Red", "NIR", "SWIR1", "SWIR2"]


def make_table(city, seed, side=14):
    rng = np.random.default_rng(seed)
    table = pd.MultiIndex.from_product([range(14000, 14000 + side), range(149000, 149000 + side), range(1984, 2026)])
    table = table.to_frame(False, ["px_key", "py_key", "year"])
    built = np.repeat(rng.choice([1930, 1960, 1984.01, 1975, 2010.5], side * side), 42).astype("float32")
    table = table.assign(city=city, weighted_mean_year=built, usable_label=True)
    for slot in (1, 2, 3):
        for band in BANDS:
            values = rng.integers(8000, 15500, len(table)) + (built > 1984) * 300 * (band != "Blue")
            table[f"{band}_{slot}"] = np.where(rng.random(len(table)) < 0.002, 0, values).astype("float32")
        table[f"qa_valid_{slot}"] = rng.random(len(table)) < 0.6
        table[f"QA_PIXEL_{slot}"] = np.where(table[f"qa_valid_{slot}"], 64, 8).astype("uint16")
        table[f"QA_RADSAT_{slot}"], table[f"doy_{slot}"] = np.uint16(0), np.int16((30, 150, 220)[slot - 1])
        table[f"dataset_{slot}"] = np.where(table.year < 2013, "landsat_tm_c2_l2", "landsat_ot_c2_l2")
    table.loc[~table.qa_valid_3, [f"{band}_3" for band in BANDS]] = np.nan
    return table[table.filter(like="qa_valid").any(axis=1) & (table.year != 2012)].sample(frac=1, random_state=0)


def official_features(table):
    """The organisers' steps in pandas, for pixels ordered by px_key and then py_key."""
    table = table.set_index(["px_key", "py_key", "year"]).sort_index()
    slot = table.filter(like="qa_valid").to_numpy().argmax(axis=1)
    first = pd.DataFrame(
        {b: table.filter(regex=f"^{b}_").to_numpy(float)[np.arange(len(table)), slot] for b in BANDS}, table.index
    )
    wide = {b: first[first.Blue <= 15000][b].unstack().reindex(columns=range(1984, 2026)) for b in BANDS}
    flags = [wide["Blue"].loc[:, :2003].notna().any(axis=1), wide["Blue"].loc[:, 2004:].notna().any(axis=1)]
    blue, green, red, nir, swir1, swir2 = bands = [wide[b].interpolate(axis=1, limit_direction="both") for b in BANDS]
    pairs = ((nir, red), (swir1, nir), (swir2, nir), (green, swir1), (swir1 + red, nir + blue))
    indices = [(a - b) / (a + b + 1e-6) for a, b in pairs]
    parts = (
        bands,
        indices,
        [b.loc[:, :2003] for b in bands],
        [b.loc[:, 2004:] for b in bands],
        [b.diff(axis=1) for b in bands],
    )
    return pd.concat(
        [getattr(x, stat)(axis=1) for part in parts for stat in ("mean", "std") for x in part] + flags, axis=1
    ).astype(float)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, made = (
        tmp_path_factory.mktemp("tables"),
        {"madrid": make_table("Madrid", 0), "amsterdam": make_table("amsterdam", 1)},
    )
    for name, table in made.items():
        table.to_parquet(folder / f"{name}.parquet")
        import_table(folder / f"{name}.parquet", folder / f"{name}.tif", composite="first")
    return folder, made


def test_the_official_features_equal_pandas(tables):
    folder, made = tables
    stack = open_stack(folder / "madrid.tif")
    found = features_of(stack.read(stack.grid.window), stack.years, ["official"])
    expected = official_features(made["madrid"]).sort_index(level=[1, 0], ascending=[False, True])
    np.testing.assert_allclose(np.array(list(found.values())).T, expected, rtol=2e-7, atol=1e-9)


def test_the_grid_years_and_breaks_are_recorded(tables, city):
    folder, _ = tables
    with rasterio.open(folder / "madrid_year.tif") as raster:
        assert (raster.crs.to_epsg(), raster.dtypes[0], raster.xy(0, 0)) == (
            32630,
            "float32",
            (14000 * 30, 149013 * 30),
        )
        years = raster.read(1).ravel()
    source = read_inputs(
        city.city, None, {"source": folder / "madrid.tif", "source_labels": folder / "madrid_year.tif"}
    ).source
    assert source.breaks.years == (1960, 1984, 2004)
    assert set(source.labels.classes[years == 1960]) == {0}
    assert set(source.labels.classes[years == np.float32(1984.01)]) == {2}
    assert (source.stack.sensors[0], source.stack.sensors[-1]) == ("tm", "oli")


def test_the_organisers_baseline_equals_a_direct_computation(tables):
    folder, made = tables
    madrid, amsterdam = (official_features(made[name]) for name in ("madrid", "amsterdam"))
    scaled = ((amsterdam - madrid.mean()) / madrid.std(ddof=0)).fillna(0).to_numpy()
    truth = np.digitize(
        made["amsterdam"].groupby(["px_key", "py_key"]).weighted_mean_year.first(), [1945, 1984, 2004], right=True
    )
    rng, expected = np.random.default_rng(42), []
    for n in (5, 5, 10, 10):
        picked = [rng.choice(np.flatnonzero(truth == c), n, replace=False) for c in range(4)]
        guess = np.argmin([((scaled - scaled[some].mean(axis=0)) ** 2).sum(axis=1) for some in picked], axis=0)
        y, guess = np.delete(truth, np.concatenate(picked)), np.delete(guess, np.concatenate(picked))
        expected.append(
            np.mean([2 * ((y == c) & (guess == c)).sum() / ((y == c).sum() + (guess == c).sum()) for c in range(4)])
        )
    result = evaluate(
        folder / "amsterdam.tif",
        folder / "amsterdam_year.tif",
        source=folder / "madrid.tif",
        source_labels=folder / "madrid_year.tif",
        recipes=["nearest-mean"],
        protocol="organisers",
        shots_per_class=[5, 10],
        draws=2,
        spatial_draws=0,
        quiet=True,
    )
    assert [f1 for score in result.recipes[0].random for f1 in score.macro_f1_by_draw] == pytest.approx(expected)


def test_a_table_without_labels_removes_no_year_raster(tmp_path):
    make_table("madrid", 2, side=2).drop(columns="weighted_mean_year").to_parquet(tmp_path / "t.parquet")
    (tmp_path / "t_year.tif").write_text("mine")
    import_table(tmp_path / "t.parquet", tmp_path / "t.tif", overwrite=True)
    assert (tmp_path / "t_year.tif").read_text() == "mine"


def test_the_default_composite_is_the_summer_median(tmp_path):
    table = make_table("madrid", 2, side=2).drop(columns="weighted_mean_year")
    for slot, value in ((1, 9000), (2, 10000), (3, 11000)):
        table[[f"{band}_{slot}" for band in BANDS]] = np.float32(value)
    table.to_parquet(tmp_path / "t.parquet")
    result = import_table(tmp_path / "t.parquet", tmp_path / "t.tif")
    assert result.labels is None
    for row in table.head(30).itertuples():
        summer = [value for value, valid in ((10000, row.qa_valid_2), (11000, row.qa_valid_3)) if valid]
        found = read(result.stack, 1 + 6 * result.years.index(row.year))[149001 - row.py_key, row.px_key - 14000]
        assert found == np.mean(summer or [9000])


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.drop(columns="NIR_2"), "NIR_2"),
        (lambda table: table.assign(city="Basra"), "`crs"),
        (lambda table: pd.concat([table, table.head(1)]), "several rows"),
        (lambda table: table.head(0), "0 rows"),
    ],
)
def test_bad_tables_are_refused(tmp_path, spoil, message):
    spoil(make_table("madrid", 2, side=2)).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match=message):
        import_table(tmp_path / "t.parquet", tmp_path / "t.tif")
    assert [path.name for path in tmp_path.iterdir()] == ["t.parquet"]
