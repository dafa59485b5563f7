"""The words that may stand beside a year, in lower case and without accents."""

import re


def _any_of(words: str, symbols: str = "(?!)") -> re.Pattern[str]:
    """A pattern for any of the comma-separated words, whole and longest first, or for the symbols."""
    phrases = sorted((word.strip() for word in words.split(",")), key=len, reverse=True)
    return re.compile(rf"(?<![a-z])(?:{'|'.join(phrases)})(?![a-z])|{symbols}")


UNKNOWN = _any_of(
    "#?n/?a, nan, nat, null, <null>, none, n.?d.?, unknown, unk, no ?data!?, invalid!?, missing, undated, "
    "not (?:known|recorded|available|applicable), onbekend, unbekannt, k.? ?a.?, keine angabe, inconnue?, "
    "indetermine, non renseigne, desconocido, sin datos?, desconhecido, sconosciuto, okand, ukendt, ukjent, "
    "tuntematon, \u4e0d\u660e, \u4e0d\u8a73",
    r"[-?./x]+",
)
NOT_A_BUILDING = re.compile(r"(not?|non)[ _-]*(a[ _-]*)?(building|built)|unbuilt")

# Ahead of a year, which BEFORE and AFTER leave out and UP_TO and FROM include.
UP_TO = _any_of(
    "not after, not? later than, (?:in|on) or before, by, until, till, up to, to, through, tot, t/m, bis, hasta, ate, "
    "tot en met, bis einschl(?:iesslich|ie\u00dflich)?, fino al, jusqu.(?:a|en), til",
    "<=|\u2264|^\\.\\.+",
)
FROM = _any_of(
    "not before, not? earlier than, (?:in|on) or after, since, from, vanaf, sinds, ab, seit, desde, depuis, "
    "a partir de, dal, fra, fran",
    ">=|\u2265",
)
BEFORE = _any_of(
    "before, pre, prior to, prior, earlier than, older than, voor, vor, avant, antes, anterior, prima, ante, fore, "
    "f\u00f8r, ennen, przed",
    "<",
)
AFTER = _any_of(
    "after, post, later than, newer than, na, nach, apres, despues, posterior, depois, apos, dopo, efter, etter", ">"
)

# Behind a year, which both include. The characters are the Japanese and Chinese for "and before" and "and after".
OR_EARLIER = _any_of(
    "earlier, before, older, prior, eerder, ouder, fruher, alter, avant, antes, anterior, tidigare, tidligere",
    "\u4ee5\u524d",
)
OR_LATER = _any_of(
    "later, after, newer, onwards?, (?:to )?(?:present|date|now), heden, nieuwer, spater, neuer, (?:bis )?heute, "
    "junger, apres, plus, adelante, despues, posterior, poi, senare, senere, jalkeen",
    "\u4ee5[\u964d\u5f8c\u540e]|^\u5e74? ?(?:\\+|\\.\\.+|-|~)$",
)

ABOUT = _any_of(
    "c, ca, circa, about, approx, approximately, around, est, estimated, um, etwa, vers, environ, rond, omstreeks, "
    "hacia, aprox, cerca, omkring, noin",
    "[~?\u00b1\u2248\u9803]",
)

_MONTHS = (
    "jan(?:uary?|uari|vier)?, feb(?:ruary?|ruari|rero)?, mar(?:ch|z|zo|s)?, apr(?:il)?, ma[yi], jun[eio]?, "
    "jul[yi]?, aug(?:ust|ustus)?, sept?(?:ember|embre|iembre)?, o[ck]t(?:ober|obre|ubre)?, "
    "nov(?:ember|embre|iembre)?, de[cz](?:ember|embre)?, maart, mei, fevrier, avril, juin, juillet, aout, enero, "
    "abril, mayo, junio, julio, agosto, diciembre"
)
_WEEKDAYS = "mon(?:day)?, tue(?:sday)?, wed(?:nesday)?, thu(?:rsday)?, fri(?:day)?, sat(?:urday)?, sun(?:day)?"
# These leave a year as it is. The characters are "year", "month", "day" and "built".
NEUTRAL = _any_of(
    f"{_MONTHS}, {_WEEKDAYS}, "
    "built, constructed, completed, erected, year, in, the, of, ad, ce, early, mid, late, between, and, "
    "or, period, periode, bouwjaar, gebouwd, van, tussen, en, baujahr, bj, erbaut, gebaut, jahre?, von, zwischen, und, "
    "oder, construite?, entre, et, ou, de, del, a, al, y, o, e, construido, ano, anno, nel, och, og, eller",
    "(?<=\\d)(?:st|nd|rd|th)|[\u5e74\u6708\u65e5\u7bc9]",
)

# The year before each Japanese era's first: Meiji, Taisho, Showa, Heisei and Reiwa.
ERAS = {"\u660e\u6cbb": 1867, "\u5927\u6b63": 1911, "\u662d\u548c": 1925, "\u5e73\u6210": 1988, "\u4ee4\u548c": 2018}
