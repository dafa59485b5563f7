"""A reading that cannot be land is refused with advice that works, and no real ground is."""

import numpy as np
import pytest

from bldage_map import InputError, open_stack
from tests.support import BANDS, names, read_stack, reflectance, write_raster

SPECTRA = {
    "town": (0.07, 0.10, 0.11, 0.22, 0.20, 0.16),
    "crops": (0.02, 0.06, 0.03, 0.55, 0.20, 0.08),
    "water": (0.03, 0.04, 0.02, 0.004, -0.002, 0.001),
    "muddy water": (0.08, 0.15, 0.20, 0.09, 0.01, 0.005),
    "snow": (0.85, 0.84, 0.82, 0.75, 0.08, 0.07),
    "haze": (0.26, 0.24, 0.22, 0.35, 0.24, 0.17),
    "sand": (0.25, 0.35, 0.48, 0.58, 0.70, 0.65),
    "burn": (0.04, 0.05, 0.06, 0.08, 0.16, 0.18),
}


def ground(*covers, years=3):
    """Reflectance with the covers in turn along each row."""
    rng = np.random.default_rng(2)
    row = np.array([SPECTRA[cover] for cover in np.resize(covers, 24)]).T
    shade = rng.uniform(0.9, 1.1, (years, 1, 20, 24))
    return (row[:, None] * shade * rng.uniform(0.98, 1.02, (years, 6, 20, 24))).astype("float32")


def assert_reads(path, expected, **options):
    np.testing.assert_allclose(reflectance(read_stack(path, **options)), expected, atol=2e-4)


@pytest.mark.parametrize("cover", SPECTRA)
@pytest.mark.parametrize("years", [3, 6])
def test_any_ground_passes(tmp_path, cover, years):
    for values in (ground(cover, years=years), ground(*[cover] * 11, "town", years=years)):
        path = write_raster(tmp_path / "s.tif", values)
        assert_reads(path, values, years=range(2000, 2000 + years), bands=BANDS, units="reflectance")


def test_a_desert_with_gardens_passes(tmp_path):
    values = ground(*["sand"] * 23, "crops") + np.float32(0.15) * (np.arange(24) == 23)
    assert_reads(write_raster(tmp_path / "s.tif", values * 10000, names((1990, 2000, 2010))), values)


def test_years_of_snow_and_haze_pass(tmp_path):
    values = np.concatenate([ground(cover, "water", cover, years=2) for cover in ("town", "snow", "haze")])
    assert_reads(write_raster(tmp_path / "s.tif", values), values, years="2000-2005", bands=BANDS)


@pytest.mark.parametrize("years", [3, 6, 7, 36])
@pytest.mark.parametrize("band_major", [False, True])
def test_the_wrong_layout_is_refused(tmp_path, years, band_major):
    values = ground("town", "crops", "town", "water", years=years)
    path = write_raster(tmp_path / "s.tif", values.swapaxes(0, 1) if band_major else values)
    layout = {"years": range(1985, 1985 + years), "bands": BANDS}
    with pytest.raises(InputError, match="Add `band_major`" if band_major else "Leave out `band_major`"):
        open_stack(path, band_major=not band_major, **layout)
    assert_reads(path, values, band_major=band_major, **layout)


@pytest.mark.parametrize(
    ("covers", "gain", "shift", "units"),
    [
        (("town",), 40000, 0, "reflectance-x40000"),
        (("town", "water"), 1, 0.2, "reflectance-no-offset"),
        (("town", "crops"), 1, 0.2, "reflectance-no-offset"),
    ],
)
def test_wrong_units_are_refused(tmp_path, covers, gain, shift, units):
    values = ground(*covers)
    path = write_raster(tmp_path / "s.tif", values * gain + shift, names((1990, 2000, 2010)))
    for declared in (None, "reflectance" if gain == 1 else "reflectance-x10000"):
        with pytest.raises(InputError, match=units):
            open_stack(path, units=declared)
    assert_reads(path, values, units=units)


def test_rescaled_scenes_under_usgs_names_are_refused(tmp_path):
    values = ground("town", "crops", years=1)
    for number, band in zip("123457", values[0], strict=True):
        name = f"LT05_L2SP_198023_19900601_20210101_02_T1_SR_B{number}.TIF"
        write_raster(tmp_path / name, (band * 10000).astype("uint16"))
    with pytest.raises(InputError, match=r"negative.*reflectance-x10000"):
        open_stack(tmp_path)
    assert_reads(tmp_path, values, units="reflectance-x10000")


@pytest.mark.parametrize("order", [(3, 2, 1, 0, 4, 5), (0, 3, 2, 1, 4, 5), (0, 1, 3, 2, 4, 5), (0, 1, 2, 3, 5, 4)])
def test_a_band_out_of_place_is_refused(tmp_path, order):
    values = ground("town", "crops", "crops")
    path = write_raster(tmp_path / "s.tif", values[:, order], names((1990, 2000, 2010)))
    with pytest.raises(InputError, match="true order with `bands`"):
        open_stack(path)
    assert_reads(path, values, bands=[BANDS[index] for index in order])


@pytest.mark.parametrize("place", ["sao_paulo/by_year", *(f"places/{p}/city.tif" for p in ("raleigh", "dubai"))])
def test_real_land_passes_in_its_own_layout_only(real_data, tmp_path, place):
    stack = open_stack(real_data / place)
    counts = stack.read(stack.grid.window)
    path = write_raster(tmp_path / "s.tif", counts.swapaxes(0, 1), grid=stack.grid)
    assert np.array_equal(read_stack(path, years=stack.years, bands=BANDS, band_major=True), counts)
    with pytest.raises(InputError, match="Add `band_major`"):
        open_stack(path, years=stack.years, bands=BANDS)
