"""Validates phone numbers and email addresses."""

import re
import unicodedata
from functools import lru_cache

lazy import email_validator
lazy import phonenumbers

from ..languages import normalize_text

EXTENSION_MARKERS = r"extension|extn?\.?|x|#|转分机|转|分机号?"

# phonenumbers alone would read letters as keypad digits, and so accept a masked `138 0013 xxxx`.
_PHONE_NUMBER = re.compile(
    r"(?:tel: ?)?(?P<number>[+(\d][-+\d ()./‐‑–—−]*)"
    rf"(?:[,;]? ?(?:{EXTENSION_MARKERS})[:=]? ?(?P<extension>\d{{1,9}}))?",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def normalize_phone_number(text: str, region: str | None) -> str | None:
    """Return the number in E.164 with any extension, or None if `text` is not a valid number."""
    # A number that is copied from a contacts application has invisible direction marks.
    visible_text = "".join(char for char in text if unicodedata.category(char) != "Cf")
    if not (match := _PHONE_NUMBER.fullmatch(normalize_text(visible_text))):
        return None
    try:
        number = phonenumbers.parse(match["number"], region)
    except phonenumbers.NumberParseException:
        return None
    if not phonenumbers.is_valid_number(number):
        return None
    e164 = phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
    extension = match["extension"] or number.extension
    return f"{e164};ext={extension}" if extension else e164


def normalize_email_address(text: str) -> str | None:
    """Return the normalized address, or None if `text` is not a valid one. No DNS is queried."""
    try:
        return email_validator.validate_email(text, check_deliverability=False).normalized
    except email_validator.EmailNotValidError:
        return None
