import pytest

from bldage_map import InputError
from bldage_map.batch.freshness import _settings_digest
from bldage_map.batch.manifest import read_manifest


def jobs_of(tmp_path, text):
    (tmp_path / "cities.toml").write_text(text, "utf-8-sig")
    return read_manifest(tmp_path / "cities.toml")


def test_defaults_patterns_and_spellings(tmp_path):
    for name in ("lyon", "porto", ".upload"):
        (tmp_path / "incoming" / name).mkdir(parents=True)
    first, lyon, porto = jobs_of(
        tmp_path,
        """
        [Defaults]
        output = 'maps\\{name}.tif'
        source = "madrid.tif"
        Source-Labels = "madrid_year.tif"
        breaks = [1945, 1984]
        [[city]]
        city = "data/oslo/city.tif"
        shots = ["a.csv", "b.csv"]
        time_limit = "2h"
        [[city]]
        pattern = "incoming/*/"
        mask = "footprints.gpkg"
        recipe = "final2"
        """,
    )
    assert (first.name, first.files.classes, first.settings.time_limit) == ("oslo", tmp_path / "maps/oslo.tif", 7200)
    assert [file.data for file in first.inputs.shots] == [str(tmp_path / "a.csv"), str(tmp_path / "b.csv")]
    assert (lyon.name, porto.name, str(porto.breaks), porto.recipe.name) == (
        "lyon",
        "porto",
        "1945,1984",
        "final2",
    )
    own = [str(tmp_path / "incoming/lyon" / name) for name in ("city.tif", "shots.gpkg", "footprints.gpkg")]
    assert set(lyon.input_paths) == {*own, str(tmp_path / "madrid.tif"), str(tmp_path / "madrid_year.tif")}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[[city]]\ncity = "a.tif"\nshot = "s.gpkg"', r"\[\[city\]\] 1.*Did you mean 'shots'"),
        ('[default]\n[[city]]\ncity = "a.tif"', "Did you mean 'defaults'"),
        ('[city]\ncity = "a.tif"', "double brackets"),
        ('[[city]]\nshots = "s.gpkg"', "no imagery"),
        ('[[city]]\npattern = "incoming/*/"', "matches no folder"),
        ('[[city]]\ncity = "incoming/*/"', "write pattern ="),
        (
            '[defaults]\noutput = "m.tif"\n[[city]]\ncity = "a.tif"\n[[city]]\ncity = "b.tif"',
            "a and b would both write",
        ),
        (
            '[[city]]\ncity = "a.tif"\noutput = "m.tif"\n[[city]]\ncity = "b.tif"\noutput = "x/../M_confidence.tif"',
            "both write",
        ),
        ('[[city]]\ncity = "a.tif"\noutput = "b.tif"\n[[city]]\ncity = "b.tif"\noutput = "c.tif"', "an input of b"),
        ('[[city]]\ncity = "a.tif"\nbreaks = [1984, 1945]', "a: The breaks"),
        ('[[city]]\ncity = "a.tif"\nrecipe = "final3"', "no such built-in recipe"),
        ('[[city]]\ncity = "a.tif"\noutput = "{city}.tif"', "output holds {city}"),
        ('[[city]]\ncity = "a.tif"\nseason = "13"', "a: .*season"),
        ('[[city]]\ncity = "a.tif"\nyears = "lately"', "a: .*years"),
        ('[[city]]\ncity = "a.tif"\nsource = "b.tif"', "`source_labels`"),
        ("[[city]]\nbbox = [5, 52, 4, 53]", "is empty"),
        ('[[city]]\nbbox = [4, 52, 5, 53]\nboundary = "a.gpkg"', "either `bbox` or `boundary`"),
        ('[[city]]\nboundary = "a.gpkg"\ncatalog = "earthsearch"', "Did you mean 'earth-search'"),
        ('[[city]]\ncity = "a.tif"\ntime_limit = "soon"', "time_limit"),
        ('[[city]]\ncity = "a.tif"\noverwrite = "no"', "`overwrite` is 'no'"),
        ('[[city]]\ncity = "a.tif"\ntile-size = 0', "a: `tile_size` is 0"),
        ('[[city]]\ncity = "a.tif"\nmemory_limit = 0', "a: `memory_limit` is 0"),
        ('[[city]]\ncity = "a.tif"\nsensor = "msi"', "a: `sensor` is 'msi'"),
        ('[[city]]\nboundary = "a.gpkg"\nscenes_per_year = 25', "a: `scenes_per_year` is 25"),
        ("[[city]]\ncity = 5", "text in quotes"),
        ('[[city]]\ncity = "a.tif"\nshots = [{crs = "EPSG:28992"}]', "has no file"),
        ('[[city]]\ncity = "a.tif"\nshots = [{file = "a.csv", csr = 1}]', "Unknown key for the shots 'csr'"),
        ('[[city]]\ncity = "data\\new.tif"', "write paths with /"),
        ('[[city]]\ncity = "C:\\Users\\a.tif"', "single quotes"),
    ],
)
def test_a_bad_manifest_names_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        jobs_of(tmp_path, text)


def test_an_empty_text_cancels_any_default(tmp_path):
    (tmp_path / "incoming/a").mkdir(parents=True)
    defaults = {"output": "m.tif", "time_limit": "1h", "seed": "3", "class_shares": "1,1", "shots": "s.csv"}
    lines = ["[defaults]", *(f"{key} = {value!r}" for key, value in defaults.items())]
    lines += ["[[city]]", "pattern = 'incoming\\*'", *(f"{key} = ''" for key in defaults)]
    (job,) = jobs_of(tmp_path, "\n".join(lines))
    assert (job.files.classes.name, job.settings.time_limit, job.inputs.shots) == ("a_age.tif", 6 * 3600, ())
    assert (job.settings.seed, job.class_shares) == (0, None)


def test_names_and_paths_may_hold_any_kind_of_space(tmp_path):
    (job,) = jobs_of(tmp_path, '[[city]]\ncity = "Den\u00a0Haag.tif"')
    assert job.files.classes == tmp_path / "Den\u00a0Haag_age.tif"


def test_a_shot_may_be_a_table_with_settings_of_its_own(tmp_path):
    text = '[[city]]\ncity = "a.tif"\nyear_field = "built"\nshots = ["b.gpkg", {file = "{name}.csv", crs = 28992}]'
    (job,) = jobs_of(tmp_path, text)
    assert [(file.path, file.crs, file.year_field) for file in job.inputs.shots] == [
        (tmp_path / "b.gpkg", None, "built"),
        (tmp_path / "a.csv", "28992", "built"),
    ]
    (other,) = jobs_of(tmp_path, text.replace("28992", "4326"))
    assert _settings_digest(job) != _settings_digest(other)


def test_class_shares_may_be_a_list_of_percentages(tmp_path):
    (job,) = jobs_of(tmp_path, '[[city]]\ncity = "a.tif"\nbreaks = 1984\nclass_shares = ["25%", "75%"]')
    assert job.class_shares == (0.25, 0.75)
