import numpy as np

from bldage_map import AgeModel
from bldage_map.decision.rule import Rule
from tests.support import read


def test_the_shots_districts_get_their_own_rule(real_data):
    folder = real_data / "sao_paulo"
    with AgeModel(breaks="1965,1984,1997", quiet=True) as model:
        model.fit(folder / "city.tif", folder / "shots.gpkg")
        values = model.values_at(np.flatnonzero(read(folder / "target_year.tif")))
        city_rule = model._fit.age_map.rule.rule
    is_mapped = values["age_class"] > 0
    classes = values["age_class"][is_mapped] - 1
    probabilities = values["probability"][:, is_mapped]
    as_districts = (classes == Rule.for_macro_f1(probabilities).classify(probabilities)).mean()
    as_city = (classes == city_rule.classify(probabilities)).mean()
    assert as_districts > as_city
