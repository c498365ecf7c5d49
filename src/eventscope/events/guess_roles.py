"""Which columns are the sequence, the label and the attributes."""

from collections.abc import Sequence

from eventscope.events import names
from eventscope.events.names import Name
from eventscope.events.profiles import Kind, Profile

MOST_GUESSED_ATTRIBUTES = 10
_MOST_LABELS = 500  # in a column whose name says that it holds the type of event
_MOST_DOUBTFUL_LABELS = 50  # in any other, unless there is no other
_MANY_CASES = 200  # Their ids tell sequences apart, but describe no event.
_ADDRESS = r"^(\d{1,3}(\.\d{1,3}){3}|([[:xdigit:]]{0,4}:){3,7}[[:xdigit:]]{1,4})$"


def guess_by(profiles: Sequence[Profile]) -> Profile | None:
    """The column that best names whose event a row is. A wrong split is worse than none."""
    suitable = (
        profile
        for profile in sorted(profiles, key=_owner_rank, reverse=True)
        if _owner_hint(profile)
        and profile.distinct > 1
        and profile.filled >= 0.5
        and not profile.is_quantity
        and profile.moments_per_value >= 1.5
    )
    return next(suitable, None)


def _owner_rank(profile: Profile) -> tuple[int, bool]:
    return _owner_hint(profile), not profile.name.has(names.TARGETS)


def _owner_hint(profile: Profile) -> int:
    name = profile.name
    if profile.column[-1].isdigit():
        return 0  # One of several, such as `player1` and `player2`, does not own the event.
    if name.subject == "unit" and profile.share(profile.values.str.contains(r"\d")) < 0.5:
        return 0  # A unit of measure, not unit 7.
    for hint, vocabulary in ((5, names.CASES), (4, names.ACTORS), (3, names.WEAK_ACTORS)):
        if name.subject in vocabulary:
            return hint
    if _label_hint(name) > 1 or name.has(names.PLACES) or name.subject in names.CODES:
        return 0
    # Values such as 10.0.0.7 or host-12 say what a name does not.
    stems = profile.values.str.extract(r"^([A-Za-z]+)[-_ ]?\d+$").str.to_lowercase()
    named = stems.is_in(list(names.CASES | names.ACTORS)).fill_null(False)
    if profile.share(named | profile.values.str.contains(_ADDRESS)) > 0.9:
        return 2
    is_id = name.last in ("id", "uid", "uuid", "guid") and name.subject not in names.GOODS
    return int(is_id and profile.distinct >= 5)


def guess_label(profiles: Sequence[Profile], by: Profile | None) -> Profile | None:
    """The column that best says what happened."""
    alone = sum(profile.kind is Kind.CATEGORY for profile in profiles) == 1
    suitable = [profile for profile in profiles if _suits_as_label(profile, by, alone)]
    if not suitable:
        return None
    best = max(suitable, key=_label_rank)
    twins = [other for other in profiles if other is not best and best.restates(other)]
    return min([best, *(twin for twin in twins if twin.kind is Kind.CATEGORY)], key=_clumsiness)


def _suits_as_label(profile: Profile, by: Profile | None, alone: bool) -> bool:
    hint = _label_hint(profile.name)
    if profile.kind is not Kind.CATEGORY or profile.is_unique or profile.filled < 0.5:
        return False
    if not 2 <= profile.distinct <= (_MOST_LABELS if hint >= 3 or alone else _MOST_DOUBTFUL_LABELS):
        return False
    if not hint and not alone and profile.numbers is not None:
        return False
    if not hint and (profile.name.has(names.PLACES | names.CALENDAR) or _owner_hint(profile) > 1):
        return False
    # What never changes within a sequence describes its owner, not its events.
    return by is None or hint >= 4 or not by.settles(profile)


def _label_hint(name: Name) -> int:
    if name.last == "label":
        return 0  # With a qualifier, as in `true_label`, it is someone's verdict on the event.
    about_owner = name.has(names.ACTORS | names.PLACES)
    if name.subject in names.HAPPENINGS:
        return 4
    if name.subject in names.KINDS or (not name.subject and name.last == "name"):
        return 4 if name.has(names.HAPPENINGS) else 1 if about_owner else 3
    return 2 * (name.subject in names.WEAK_KINDS)


def _label_rank(profile: Profile) -> tuple[int, float]:
    return _label_hint(profile.name), round(profile.entropy, 6)


def _clumsiness(profile: Profile) -> tuple[bool, bool]:
    """Of columns that say the same, people would rather read a short name than a number."""
    return profile.length > 30, profile.numbers is not None


def guess_attributes(
    profiles: Sequence[Profile], named: Sequence[str]
) -> tuple[list[str], list[str]]:
    """The attributes, and the columns that would have been ones but for their number.

    The `named` columns are those whose kind the user gave, and so wants.
    """
    chosen = [profile for profile in profiles if profile.column in named]
    usable = [profile for profile in profiles if profile not in chosen and _is_attribute(profile)]
    for profile in sorted(usable, key=_clumsiness):
        if not any(profile.restates(other) for other in chosen):
            chosen.append(profile)
    chosen.sort(key=lambda profile: (profile.column not in named, -_interest(profile)))
    kept = chosen[: max(MOST_GUESSED_ATTRIBUTES, len(named))]
    return (
        [profile.column for profile in profiles if profile in kept],
        [profile.column for profile in profiles if profile in chosen and profile not in kept],
    )


def _is_attribute(profile: Profile) -> bool:
    name = profile.name
    if name.is_only(names.ROW_NUMBERS) and profile.numbers is not None:
        return False
    if profile.kind is Kind.QUANTITY:
        return name.last not in names.COORDINATES  # Bins of magnitude make no map.
    if name.subject in names.CASES - {"application"} and profile.distinct >= _MANY_CASES:
        return False
    return profile.kind is Kind.CATEGORY and not profile.is_unique and not profile.is_fleeting


def _interest(profile: Profile) -> float:
    """Columns that vary come first, up to a point, and of those the ones that name something."""
    hinted = _label_hint(profile.name) >= 3 or _owner_hint(profile) >= 3
    return round(min(profile.entropy, 3.0) * profile.filled + hinted, 6)
