import pytest

from bldage_map import InputError
from bldage_map.recipes import built_in_recipes, load_recipe


def test_final2_has_the_published_settings():
    recipe = load_recipe("FINAL2")
    refit = recipe.estimators["refit"]
    assert (refit.rounds, refit.learning_rate, refit.leaves, refit.min_leaf_rows) == (400, 0.06, 31, 80)
    assert (refit.row_share, refit.column_share, refit.l1, refit.l2, refit.shot_weight, refit.domain_copies) == (
        0.8,
        0.6,
        0.5,
        5,
        30,
        120,
    )
    assert (recipe.pooling.anchor_shots, recipe.smoothing.radius, recipe.decision.tau) == (10, 6, 0.5)


def test_every_built_in_recipe_loads():
    assert {load_recipe(name).name for name in built_in_recipes()} >= {
        "final2",
        "final2-plus",
        "retrained",
        "zero-shot",
    }


def test_a_users_file_changes_only_what_it_names(tmp_path):
    (tmp_path / "mine.toml").write_text('extends = "final2"\nsmoothing = false\n[refit]\nrounds = 9\n', "utf-8-sig")
    recipe = load_recipe(tmp_path / "mine.toml")
    refit = recipe.estimators["refit"]
    assert (recipe.name, recipe.smoothing, refit.rounds, refit.domain_copies) == ("mine", None, 9, 120)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[refit]\nround = 3", "Did you mean 'refit.rounds'"),
        ("[refit]\nrounds = 0", "refit.rounds is 0. It must be greater than or equal to 1"),
        ("[refit]\nrounds = true", "refit.rounds is True. It must be a whole number"),
        ('[refit]\n[decision]\nrule = "best"', "must be 'macro-f1' or"),
        ('extends = "final3"', "Did you mean 'final2'"),
        ('extends = "final2-plus"\nboost.weight = 0', "greater than 0"),
        ('extends = "final2-plus"\nsource = false', "source.use = false"),
        ('extends = "final2-plus"\ndecision.tau = 1', "needs decision.estimate_shares"),
        ('extends = "final2"\nanchor.dann.groups = ["sensors"]', "besides sensors"),
        ("[smoothing]", "no model"),
        ("rounds: 3", "not TOML"),
    ],
)
def test_bad_recipes_name_the_setting(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(tmp_path / "r.toml")
