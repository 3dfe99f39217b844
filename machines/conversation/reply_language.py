"""Chooses the language of replies, from a turn's language tag or from its text."""

import re
from collections.abc import Collection, Mapping

from .assistant import Assistant

_HAN = re.compile("[\u4e00-\u9fff]")
_KANA = re.compile("[\u3041-\u3096\u30a1-\u30fa]")
_HANGUL = re.compile("[\uac00-\ud7a3]")
_LATIN_WORD = re.compile(r"(?<!\S)[A-Za-z][a-z']*[,.?!:]?(?!\S)")
_DETECTABLE_LANGUAGES = ("en", "zh", "ja", "ko")


def get_primary_language(tag: str) -> str:
    """Return the first subtag: `zh` for `zh-CN`."""
    return tag.partition("-")[0]


def collect_languages(assistant: Assistant) -> frozenset[str]:
    """Return the language tags of the assistant's own replies, labels and questions."""
    texts: list[Mapping[str, str]] = []
    for form in assistant.forms.values():
        texts += form.replies.values()
        texts += (text for spec in form.fields.values() for text in (spec.label, spec.question))
    return frozenset(tag for text in texts for tag in text)


def match_language(tag: str, languages: Collection[str]) -> str:
    """Return the longest prefix of `tag` that is in `languages`, or else its first subtag."""
    while "-" in tag and tag not in languages:
        tag = tag.rpartition("-")[0]
    return tag


def detect_language(text: str, current_language: str) -> str:
    """Return the language of `text`, or `current_language` where the script does not decide.

    A name or a number decides nothing. Han characters alone do not leave Japanese, and Latin
    letters do not leave a language that only a tag can select.
    """
    primary_language = get_primary_language(current_language)
    if text.isascii() and primary_language == "en":
        return current_language
    han_count, kana_count = len(_HAN.findall(text)), len(_KANA.findall(text))
    words = _LATIN_WORD.findall(text)
    is_sentence = len(words) >= max(3, han_count + kana_count) and any(map(str.islower, words))
    detected = primary_language
    if is_sentence:
        detected = "en" if primary_language in _DETECTABLE_LANGUAGES else primary_language
    elif kana_count and han_count + kana_count > len(words):
        detected = "ja"
    elif len(_HANGUL.findall(text)) > len(words):
        detected = "ko"
    elif han_count > len(words) and primary_language != "ja":
        detected = "zh"
    return current_language if detected == primary_language else detected
