"""Language tags, texts in several languages, and the normalization of typed text."""

import re
import unicodedata
from collections.abc import Mapping

ANY_LANGUAGE = "*"  # the key of a text that was written without a language tag

_LANGUAGE_TAG = re.compile(r"[A-Za-z]{2,3}(?:[-_][A-Za-z0-9]{2,8}){0,4}")
_WIDTH_VARIANTS = re.compile("[\uff00-\uffef]+")


def normalize_text(value: object) -> str:
    """Return `value` as text with one character width and single spaces.

    NFKC is applied to width variants only: on all text it would turn `10²` into `102`.
    """
    text = str(value)
    if not text.isascii():
        text = _WIDTH_VARIANTS.sub(lambda run: unicodedata.normalize("NFKC", run[0]), text)
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def parse_language_tag(text: str) -> str | None:
    """Return `text` as a BCP 47 tag in conventional case (`zh-Hans-CN`), or None if malformed."""
    if not _LANGUAGE_TAG.fullmatch(text):
        return None
    language, *subtags = re.split("[-_]", text.lower())
    letter_case = {2: str.upper, 4: str.title}  # by length: region, script
    return "-".join([language, *(letter_case.get(len(tag), str)(tag) for tag in subtags)])


def select_text(texts: Mapping[str, str], lang: str) -> str | None:
    """Return the entry of `texts` for the language tag `lang`, or None if there is none.

    The order of preference is the tag itself, its shorter prefixes, another tag of the same
    language, and the text that has no language.
    """
    tag = lang
    while tag not in texts and "-" in tag:
        tag = tag.rpartition("-")[0]
    if tag in texts:
        return texts[tag]
    regional_texts = (text for key, text in texts.items() if key.startswith(f"{tag}-"))
    return next(regional_texts, texts.get(ANY_LANGUAGE))
