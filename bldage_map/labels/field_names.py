"""What a field's name says of its values."""

import re
import unicodedata

from bldage_map.labels.names import plain_name

_YEAR = "(?:year|yr|date|dt)"
_BUILT = "(?:built|blt|build|constructed|construction|constr|const|cnstrct|completed|completion|erected)"
# Matched against whole plain names. Shapefiles cut names to ten letters, so the cut forms count too.
_CONSTRUCTION_YEAR = re.compile(
    "|".join(
        (
            f"(?:act|actual|orig|original|char|res|bldg|building)?(?:{_YEAR}(?:of)?{_BUILT}|{_BUILT}{_YEAR})",
            "(?:building|bldg)year|yearbuil|ayb|construction(?:ageband|period)",
            # OpenStreetMap and INSPIRE
            "(?:building)?startdate|(?:dateofconstruction)?beginning",
            "(?:oorspronkelijk|pand)?bouwjaar|oorspronke|baujahr|gbauj|baualtersklasse",
            "(?:an|ann?o|annee|date|data|fecha|periode|epoca)(?:de|di)?(?:construc(?:tion|cion|ao)|costruzione|constr)",
            "datedapparition|dateapp|jannat",
            "bygg(?:e|nads)?aa?r|nybyggnadsar|(?:byg026)?opf(?:\u00f8|oe)relsesaa?r",
            "(?:rakennus|valmistumis)vuosi|rokbudowy|\u5efa\u7bc9\u5e74|\u7bc9\u5e74",
        )
    )
)
_BARE_YEAR = {"year", "yr", "jaar", "jahr", "ano", "anno", "annee", "ar", "aar", "vuosi", "rok", "\u5e74"}
_CLASS = {"class", "ageclass", "classid", "klasse", "classe", "clase"}

# The rest are searched for in a name's words, with a space between them.
_TIME = re.compile(r"year|yr|jaar|jahr|annee|vuosi|\u5e74|built|erected|\b(?:age|ann?o|aa?r|rok)\b")
_BOOKKEEPING = re.compile(r"lifespan|geldigheid|updat|modif|creat|edit|survey|timestamp|document|regist|checked")
_DEMOLITION = re.compile(
    r"demol|razed|sloop|abbruch|abriss|gabbj|derrib|nedriv|rivning|purku|\u89e3\u4f53|\u9664\u5374"
)
# Alone, "removed" may be said of asbestos or of a tank.
_REMOVAL = re.compile(f"{_YEAR}?(?:of)?(?:removed|removal|destroyed|destruction){_YEAR}?|abgang(?:sjahr)?")
_DECADE = re.compile(r"decad|decenn|dekade|jahrzehnt")
_INTENTION = re.compile(r"permi|plan|propos|appl|vergunning|cost|\b(?:id|no|nr)\b")
_OTHER_EVENT = re.compile(
    r"\balter(?:ed|ation|\b)|\beff|\beyb|reno|remod|reconstr|rebuil|refurb|reform|rehab|sanier|umbau|verbouw|ombyg"
    r"|sale|sold|tax|assess|apprais|fiscal|\broll|permit|inspect|census|listed|exercicio|\bend\b"
)
_QUANTITY = re.compile(
    r"area|sq ?ft|hectare|surf|flache|opp|elev|height|hoogte|hohe|hoehe|altit|altur|volume|length|perimet|price|value"
    r"|num|code|codi|post|zip|addr|adres|street|house|funkt|funct|usage|stratum|parcel|perceel|nr\b"
    r"|\b(?:[fo]?id|objectid|point|[xyz]|alt|[ck]ot[ae]|no|hr|lot|rent|plz|npa|cp|cap|pc|use|uso|type|gfk|sf)\b"
)


def _words(name: str) -> str:
    """
    >>> _words("EffYearBuilt_2")
    'eff year built'
    """
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFC", name))
    return " ".join(map(plain_name, re.findall(r"[^\W\d_]+", parted)))


def is_construction_year(name: str) -> bool:
    """Whether the name leaves no doubt."""
    return bool(_CONSTRUCTION_YEAR.fullmatch(plain_name(name)))


def is_bare_year(name: str) -> bool:
    return plain_name(name) in _BARE_YEAR


def is_class_field(name: str) -> bool:
    return plain_name(name) in _CLASS


def speaks_of_years(name: str) -> bool:
    return bool(_TIME.search(_words(name)))


def speaks_of_decades(name: str) -> bool:
    return bool(_DECADE.search(_words(name)))


def is_bookkeeping(name: str) -> bool:
    """Whether it says when the record was made or changed."""
    return bool(_BOOKKEEPING.search(_words(name)))


def is_demolition(name: str) -> bool:
    if _REMOVAL.fullmatch(plain_name(name)):
        return True
    words = _words(name)
    return bool(_DEMOLITION.search(words)) and not _INTENTION.search(words)


def is_other_event(name: str) -> bool:
    """Whether it dates something other than the construction."""
    if is_bookkeeping(name) or is_demolition(name):
        return True
    return any(pattern.search(_words(name)) for pattern in (_OTHER_EVENT, _DEMOLITION))


def is_quantity(name: str) -> bool:
    """Whether it holds a measure, a code or an address, which may look like a year by chance."""
    return bool(_QUANTITY.search(_words(name))) and not speaks_of_years(name)
