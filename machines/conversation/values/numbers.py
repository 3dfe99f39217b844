"""Reads numbers: digits in the form's locale, amounts of money, and English or Chinese words."""

import re
import unicodedata
from decimal import Decimal

lazy from babel import numbers as babel_numbers
lazy from cn2an import cn2an
lazy from text_to_num import text2num

from .context import COMMON_LOCALES, ValueContext

MAX_DIGITS = 15  # a float holds no more without rounding

CHINESE_DIGITS = "零〇一二两三四五六七八九"
CURRENCY_NAMES = (
    "dollars?|bucks?|pounds?|quid|euros?|yuan|yen|usd|gbp|eur|cny|rmb|jpy|cad|aud|chf"
    "|人民币|美元|美金|欧元|英镑|日元|块钱|块|元整|元"
)
# Counting words only. A unit such as kg is part of the meaning, so it is never dropped.
COUNT_WORDS = "units?|pieces?|pcs|items?|people|persons?|[个台件只套位人张份部辆间次]"

_AFFIXES = re.compile(
    rf"(?:(?:{CURRENCY_NAMES}) ?)?(?P<number>.+?)(?: ?(?:{CURRENCY_NAMES}|{COUNT_WORDS}))?"
)
_MULTIPLIERS = {
    "k": 10**3,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "千": 10**3,
    "万": 10**4,
    "亿": 10**8,
}
_DIGITS = re.compile(
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,'’ ]*[0-9])?) ?(?P<multiplier>{'|'.join(_MULTIPLIERS)})?"
)
_SIGN = re.compile(r"(?P<minus>[-−负]|minus |negative )?\+?(?P<magnitude>.*)")
_CHINESE_NUMERAL = re.compile(f"[0-9{CHINESE_DIGITS}十百千万亿壹贰叁肆伍陆柒捌玖拾佰仟点]+")
_CHINESE_RANGE = re.compile("^[^点]*[一二两三四五六七八九]{2}")  # 三四 is "three or four"
_WORD_LANGUAGES = ("de", "es", "fr", "it", "nl", "pt")  # those of text2num besides English
_IRREGULAR_WORDS = {"a dozen": 12, "one dozen": 12, "half a dozen": 6, "俩": 2, "仨": 3}


def read_numbers(text: str, context: ValueContext) -> list[int | float]:
    """Return each number that the normalized, lowercase `text` can denote."""
    bare_text = "".join(char for char in text if not _is_currency_symbol(char)).strip()
    affixes = _AFFIXES.fullmatch(bare_text)
    has_inner_symbol = bare_text.lstrip("-") not in text  # as in 5$10
    if not affixes or has_inner_symbol or not (parts := _SIGN.fullmatch(affixes["number"])):
        return []
    sign = -1 if parts["minus"] else 1
    readings = _read_magnitudes(parts["magnitude"], context)
    return [_convert_decimal(sign * number) for number in readings if _is_representable(number)]


def read_whole_number(text: str, language: str = "en") -> int | None:
    """Return the non-negative integer that `text` denotes in digits or words, or None."""
    if text.isdecimal():
        return int(text) if len(text) <= MAX_DIGITS else None
    number = _read_words(text, language)
    return int(number) if number is not None and number % 1 == 0 else None


def format_number(number: float, context: ValueContext) -> str:
    """Return `number` without an exponent or grouping, with the locale's decimal symbol."""
    text = f"{Decimal(repr(number)):f}"
    if "." not in text or context.get_locale() in COMMON_LOCALES:
        return text
    return text.replace(".", babel_numbers.get_decimal_symbol(context.get_locale()))


def _is_currency_symbol(char: str) -> bool:
    return unicodedata.category(char) == "Sc" and char != "¢"  # 50¢ is not 50


def _read_magnitudes(text: str, context: ValueContext) -> list[Decimal]:
    ascii_text = re.sub(r"\d", lambda digit: str(int(digit[0])), text)  # as for Arabic digits
    if match := _DIGITS.fullmatch(ascii_text):
        multiplier = _MULTIPLIERS.get(match["multiplier"], 1)
        return [number * multiplier for number in _read_digits(match["digits"], context)]
    number = _read_words(text, context.get_language())
    return [] if number is None else [number]


def _read_digits(digits: str, context: ValueContext) -> list[Decimal]:
    if digits.isdecimal():
        return [Decimal(digits)]
    locale = context.get_locale()
    if locale in COMMON_LOCALES and re.fullmatch(r"[0-9]*\.[0-9]+", digits):
        return [Decimal(digits)]
    # Keyboards lack the no-break space and the curly apostrophe that CLDR groups digits with.
    group_symbol = babel_numbers.get_group_symbol(locale)
    grouped_digits = re.sub(r"[ '’](?=[0-9]{3}\b)", group_symbol, digits)
    try:
        return [babel_numbers.parse_decimal(grouped_digits, locale, strict=True)]
    except babel_numbers.NumberFormatError as error:
        suggestions = error.suggestions or []
    if len(suggestions) < 2 or len(re.findall("[^0-9]", digits)) > 1:
        return []
    return [babel_numbers.parse_decimal(suggestion, locale) for suggestion in suggestions]


def _read_words(text: str, language: str) -> Decimal | None:
    if text in _IRREGULAR_WORDS:
        return Decimal(_IRREGULAR_WORDS[text])
    if _CHINESE_NUMERAL.fullmatch(text):
        return _read_chinese_numeral(text)
    # text2num reads the letter o as 0, and plurals such as "hundreds" as exact numbers.
    is_plural = language not in _WORD_LANGUAGES and re.search(r"s\b", text)
    if is_plural or not re.fullmatch(r"[^\W\d_]{2}[^\d]*|a .+", text):
        return None
    words = re.sub("^a (?=hundred|thousand|million)", "one ", text)
    for candidate_language in ("en", *([language] if language in _WORD_LANGUAGES else [])):
        try:
            return Decimal(text2num(words, candidate_language))
        except ValueError:
            continue
    return None


def _read_chinese_numeral(text: str) -> Decimal | None:
    if _CHINESE_RANGE.match(text) or text.endswith("点"):  # 3点 is a time
        return None
    try:
        return Decimal(repr(cn2an(text, "smart")))
    except ValueError, LookupError:
        return None


def _is_representable(number: Decimal) -> bool:
    digit_count = len(number.normalize().as_tuple().digits)
    return digit_count <= MAX_DIGITS and number.adjusted() < MAX_DIGITS


def _convert_decimal(number: Decimal) -> int | float:
    return int(number) if number % 1 == 0 else float(number)
