"""Facts about Landsat Collection 2."""

BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
QA_BANDS = ("qa_pixel", "qa_radsat")
SENSORS = ("tm", "etm", "oli")

# Reflectance is count * SCALE + OFFSET. The valid counts are those of reflectance 0 to 1.
SCALE = 0.0000275
OFFSET = -0.2
LOWEST_VALID_COUNT = 7273
HIGHEST_VALID_COUNT = 43636
# The Hack4Dev organisers drop a year whose blue count is above this.
OFFICIAL_HAZE_COUNT = 15000
# QA_PIXEL bits 0-5: fill, dilated cloud, cirrus, cloud, shadow and snow.
UNCLEAR_BITS = 0b111111

_TM_NUMBERS = dict(zip((1, 2, 3, 4, 5, 7), BANDS, strict=True))
BAND_NUMBERS = {"tm": _TM_NUMBERS, "etm": _TM_NUMBERS, "oli": dict(zip(range(2, 8), BANDS, strict=True))}
# QA_RADSAT's bit for each of BANDS: band n has bit n - 1.
SATURATION_BITS = {sensor: tuple(1 << (number - 1) for number in numbers) for sensor, numbers in BAND_NUMBERS.items()}
SENSOR_OF_SATELLITE = {4: "tm", 5: "tm", 7: "etm", 8: "oli", 9: "oli"}
SENSOR_YEARS = {"tm": range(1982, 2014), "etm": range(1999, 2025), "oli": range(2013, 2200)}
