"""Recognise columns of card numbers and security codes."""

from fraudline.schema import vocabulary as v
from fraudline.schema.profiles import Kind, Profile
from fraudline.schema.tokens import holds_card_numbers, pass_beyond_chance

_CHECKED = 300
_APART = r"(?:^|[^0-9a-fA-F-])([0-9][0-9 -]{11,}[0-9])"
# Where a card number may lie among other digits: on its own, in groups, or at either end of a longer run.
_AMONG_DIGITS = (
    r"(?:^|[^0-9])([0-9]{13,19})(?:$|[^0-9])",
    r"(?:^|[^0-9])([2-6][0-9]{3}(?:[ .-][0-9]{4}){3}|3[0-9]{3}[ .-][0-9]{6}[ .-][0-9]{5})(?:$|[^0-9])",
    r"([0-9]{16})",
    r"([0-9]{16})(?:$|[^0-9])",
    r"(?:^|[^0-9])(3[47][0-9]{13})",
)


def is_card(profile: Profile, *, by_name: bool = True) -> bool:
    if profile.kind not in (Kind.NUMBER, Kind.TEXT) or profile.holds_dates or profile.says({"imei"}):
        return False
    long = profile.distinct.filter(profile.distinct.str.contains(r"^[0-9][0-9 -]{11,}$"))
    if long.is_empty():
        return False
    named_so = by_name and profile.says(v.PAYERS[0]) and not profile.says({"token", "hash", "fingerprint"})
    return holds_card_numbers(
        long.head(_CHECKED).to_list(), len(long) / len(profile.distinct), named_so=named_so
    )


def has_long_numbers(profile: Profile) -> bool:
    """Whether its ids are as long as card numbers and all digits, as a hexadecimal one is now and then."""
    return profile.distinct.str.contains("^[0-9a-f](?:[ .-]?[0-9a-f]){12,18}$").any()


def quotes_cards(profile: Profile) -> bool:
    """Whether it has card numbers within longer text, as in `VISA 4111111111111111` or `4111111111111111-07`."""
    if not (profile.kind is Kind.TEXT or profile.is_whole) or profile.holds_dates or profile.says({"imei"}):
        return False
    long = profile.distinct.filter(profile.distinct.str.contains("[0-9][0-9 .-]{11,}[0-9]"))

    def found(pattern: str) -> list[str]:
        digits = long.str.extract(pattern).drop_nulls().str.replace_all("[ .-]", "")
        return digits.unique(maintain_order=True).head(_CHECKED).to_list()

    if len(apart := found(_APART)) >= 3 and holds_card_numbers(apart, 0, named_so=False):
        return True
    return any(pass_beyond_chance(found(pattern)) for pattern in _AMONG_DIGITS)


def is_security_code(profile: Profile) -> bool:
    is_named = profile.says(v.SECURITY_CODE) or (
        profile.says({"security", "verification"}) and profile.says({"code", "value"})
    )
    # The result of checking one, such as `cvv_match`, is a fair input.
    return is_named and profile.distinct.str.contains("^[0-9]{3,6}$").sum() > len(profile.distinct) / 2
