"""Recognise columns of card numbers and security codes."""

from fraudline.schema import vocabulary as v
from fraudline.schema.profiles import Kind, Profile
from fraudline.schema.tokens import holds_card_numbers


def is_card(profile: Profile) -> bool:
    if profile.kind not in (Kind.NUMBER, Kind.TEXT) or profile.holds_dates or profile.says({"imei"}):
        return False
    long = profile.distinct.filter(profile.distinct.str.contains(r"^[0-9][0-9 -]{11,}$"))
    if long.is_empty():
        return False
    named_so = profile.says(v.PAYERS[0]) and not profile.says({"token", "hash", "fingerprint"})
    return holds_card_numbers(long.head(300).to_list(), len(long) / len(profile.distinct), named_so=named_so)


def quotes_cards(profile: Profile) -> bool:
    """Whether it has card numbers within longer text, as in `VISA 4111111111111111`."""
    if profile.kind is not Kind.TEXT:
        return False
    long = profile.distinct.str.extract(r"(?:^|[^0-9a-fA-F-])([0-9][0-9 -]{11,}[0-9])").drop_nulls().unique()
    return len(long) >= 3 and holds_card_numbers(long.sort().head(300).to_list(), 0, named_so=False)


def is_security_code(profile: Profile) -> bool:
    is_named = profile.says(v.SECURITY_CODE) or (
        profile.says({"security", "verification"}) and profile.says({"code", "value"})
    )
    # The result of checking one, such as `cvv_match`, is a fair input.
    return is_named and profile.distinct.str.contains("^[0-9]{3,6}$").sum() > len(profile.distinct) / 2
