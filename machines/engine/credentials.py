"""Redacts credentials where content enters, so that state, trail and replay agree."""

import re
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from functools import cache, lru_cache
from typing import Any

from pydantic import AliasChoices, AliasPath

from .annotations import RecordField, walk_annotation, walk_fields
from .values import EMPTY, UNSTORABLE, FrozenDict, FrozenList

REMOVED = "[removed]"

# A name is a credential's if its last words spell one of these.
# fmt: off
CREDENTIAL_KEYS = frozenset({
    "password", "passwords", "passwd", "pwd", "passphrase", "passcode", "dbpass", "smtppass",
    "secret", "secrets", "token", "credential", "credentials", "authorization", "cookie", "cookies",
    "apikey", "apikeys", "appkey", "authkey", "accesskey", "secretkey", "privatekey", "signingkey",
    "encryptionkey", "masterkey", "accountkey", "subscriptionkey", "sshkey",
    "密码", "密钥", "秘钥", "私钥", "口令", "令牌", "密碼", "密鑰",
})
# Words that may follow a credential's name: `password_confirmation`, `secret_key_base`.
_NEUTRAL_SUFFIXES = frozenset({"confirm", "confirmation", "base", "value", "plain", "b64", "old"})
# Words before `token` that make it a cursor or a unit of text.
_PUBLIC_TOKEN_KINDS = frozenset({
    "page", "next", "prev", "previous", "pagination", "continuation", "cursor", "sync",
    "idempotency", "cancellation", "first", "last", "per", "stop", "eos", "bos", "pad", "unk",
    "sep", "cls", "mask", "max", "input", "output",
})
# fmt: on

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_a-zA-Z]+")
_MAY_HOLD_CREDENTIAL = re.compile(
    r"[-_:=：]|eyJ|AKIA|ASIA|AIza|[密秘钥令]|(?i:bearer|pass|token|key)"
)
_START = r"(?<![A-Za-z0-9_-])"  # not \b, which sees no boundary after a Chinese character
_KNOWN_FORMATS = rf"""{_START}(?:
        sk-(?=[\w-]{{0,200}}?[A-Za-z0-9]{{16}})(?=[\w-]{{0,200}}[0-9A-Z])[\w-]{{20,}}
      | [sr]k_(?:live|test)_\w{{16,}} | whsec_\w{{24,}} | npm_[A-Za-z0-9]{{36}}
      | gh[pousr]_\w{{30,}} | github_pat_\w{{30,}} | glpat-[\w-]{{20,}} | hf_[A-Za-z0-9]{{30,}}
      | xox[abeprs]-[\w-]{{10,}} | AIza[\w-]{{35}} | SG\.[\w-]{{20,}}\.[\w-]{{20,}}
      | (?:AKIA|ASIA)(?=[0-9]{{0,15}}[A-Z])[2-7A-Z]{{16}}\b
      | eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]*
    )
    | -----BEGIN[A-Z ]{{0,30}}PRIVATE\ KEY-----
        (?s:.*?)(?:-----END[A-Z ]{{0,30}}PRIVATE\ KEY-----|\Z)
    | (?P<bearer>\b(?i:bearer)\ +)(?=[\w.~+/-]{{0,200}}[0-9])[\w.~+/-]{{12,}}=*
    | (?P<header>\b(?i:authorization["']?[:=]\ *["']?(?:basic|bearer|token))\ +)[\w.~+/-]+=*
    | (?P<cookie>\b(?i:cookie):\ *)[\w.-]{{1,100}}=[!-:<-~]+(?:;\ ?[\w.-]{{1,100}}=[!-:<-~]+)*
    | (?P<url>://[^\s/:]{{0,200}}:)(?![0-9]{{1,5}}[?\#])[^\s/]{{1,500}}(?=@)
"""
# A name and a separator. The one token after them may be a secret.
_NAMED_VALUE = rf"""
    (?P<name>{_START}(?:(?:api|secret|access|private)\ (?=key)|[\w-]{{0,60}}?)
        (?:pass(?:word|wd|phrase|code)?|pwd|secret|token|key|credential)s?(?:_[a-z0-9]{{1,12}})?\d?
      | 密[码钥碼鑰]|[秘私]钥|口令|令牌)
    (?: (?P<assignment>=(?!=)|["']\ ?[:=]\ *)
      | (?P<label>\ *[:：=]\ *
          | (?:\ (?:for|of|to)(?:\ [!-~]{{1,40}}){{1,3}})?\ (?:is|was)(?:\ now|\ still)?:?\ +
          | \ (?:to|as|-)\ + | \ *(?:就?是|为|為|(?:改|设|设置|重置|换)[成为]了?)[:：]?\ *)
      | \ | (?<![a-z0-9_]))
    (?=[!-~])
"""
_VALUE = re.compile(r""""[^"\n]{1,500}"|'[^'\n]{1,500}'|[!#-%(-+\--:<-~][!#-&(-+\--:<-~]*""")
_MAX_EXAMINED_LENGTH = 502  # of a value. A longer secret is still removed whole
_NEXT_PARAMETER = re.compile(r"&(?=[\w.-]+=)")
# "8-character", "12+", "2FA-enabled", a date, a URL or an address: text about a credential.
_DESCRIPTION = re.compile(
    r"\d{1,2}(?:[-+~/]|FA|[a-z]{4,}$)|\d{4}-\d\d-\d\d$|\w+://|[\w.+-]+@\w+\.\w"
)
_PASSWORD_NAME = re.compile(r"pass|pwd|密[码碼]|口令", re.IGNORECASE)


class Credential(Enum):
    """Overrides the list of names for a declared field: `Annotated[str, Credential.NO]`."""

    YES = True
    NO = False


@cache
def _compile_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compile on first use, which keeps several milliseconds out of start-up."""
    flags = re.VERBOSE | re.ASCII
    return re.compile(_KNOWN_FORMATS, flags), re.compile(_NAMED_VALUE, flags | re.IGNORECASE)


@lru_cache(4096)
def is_credential(name: str) -> bool:
    """Return whether `name`, in any case style, ends with one of `CREDENTIAL_KEYS`."""
    words: list[str] = [word.lower() for word in _WORD.findall(name[-200:])]
    if len(words) > 1 and words[-1] in _NEUTRAL_SUFFIXES:
        words.pop()
    if words[-1:] == ["token"] and not _PUBLIC_TOKEN_KINDS.isdisjoint(words[-2:-1]):
        return False
    if not words:
        return False
    if not CREDENTIAL_KEYS.isdisjoint({"".join(words[-2:]), "".join(words[-3:])}):
        return True
    return words[-1].endswith(tuple(CREDENTIAL_KEYS))  # also `dbpassword` and 登录密码


def _has_secret_shape(token: str, name: str, has_label: bool) -> bool:
    """Return whether `token`, which follows `name` in prose, is a secret rather than a word."""
    if _DESCRIPTION.match(token):
        return False
    is_password = bool(_PASSWORD_NAME.search(name))
    if token.isdigit():
        return is_password and len(token) >= (4 if has_label else 6)
    min_length = 6 if is_password else 16
    if has_label:
        min_length = 8 if name.lower() == "token" else 5
    has_digit = re.search("[0-9]", token) is not None
    has_symbol = re.search(r"[!#$%&*@^_~+=]", token) is not None
    has_mixed_case = len(re.findall("[a-z][A-Z]", token)) > 1
    is_passphrase = is_password and token.count("-") > 2
    return len(token) >= min_length and (has_digit or has_symbol or has_mixed_case or is_passphrase)


def _get_secret_length(match: re.Match[str]) -> int:
    """Return how many characters after `match` are a secret; 0 if none is."""
    name, text, start = match["name"], match.string, match.end()
    token_match = is_credential(name) and _VALUE.match(text, start, start + _MAX_EXAMINED_LENGTH)
    if not token_match or REMOVED in text[start : start + len(REMOVED) + 1]:
        return 0
    length = _measure_secret(match, token_match[0])
    if length > _MAX_EXAMINED_LENGTH // 2 and (whole_match := _VALUE.match(text, start)):
        return _measure_secret(match, whole_match[0])
    return length


def _measure_secret(match: re.Match[str], value: str) -> int:
    name = match["name"]
    has_label = match["label"] is not None
    if value[0] in "\"'":
        return len(value) if match["assignment"] or has_label else 0
    if match["assignment"]:
        return len(_NEXT_PARAMETER.split(value, maxsplit=1)[0])
    token = value.rstrip(".?!):")
    is_identifier = "_" in name or name.count("-") > 1
    if is_identifier and has_label and match["label"].strip() in (":", "="):
        return len(token)
    return len(value.rstrip(".?):")) if _has_secret_shape(token, name, has_label) else 0


def _redact_match(match: re.Match[str]) -> str:
    prefix = match[match.lastgroup] if match.lastgroup else ""
    return prefix + REMOVED


def redact_credentials(text: str) -> str:
    """Return `text` without known token formats, URL passwords, or secrets after their names."""
    if len(text) < 5 or not _MAY_HOLD_CREDENTIAL.search(text):
        return text
    known_formats, named_value = _compile_patterns()
    text = known_formats.sub(_redact_match, text)
    fragments: list[str] = []
    position = 0
    for match in named_value.finditer(text):
        if match.start() >= position and (length := _get_secret_length(match)):
            fragments += text[position : match.end()], REMOVED
            position = match.end() + length
    return "".join(fragments) + text[position:]


def sanitize_text(text: object, max_length: int = 2000) -> str:
    """Return any text, such as an exception's, fit to store. It is redacted before it is cut."""
    storable_text = UNSTORABLE.sub("\ufffd", str(text)[: max_length + 5000])
    return redact_credentials(storable_text)[:max_length]


def _is_secret_item(key: str, mapping: Mapping[str, Any], declared: Mapping[str, bool]) -> bool:
    if key in declared:
        return declared[key]
    if key == "value":  # as in a list of headers: {"name": "Authorization", "value": …}
        return any(is_credential(str(mapping.get(label))) for label in ("name", "key", "field"))
    return is_credential(key)


def redact_json(
    value: Any, redacted_paths: list[str], declared: Mapping[str, bool] = EMPTY, path: str = ""
) -> Any:
    """Return frozen JSON `value` without credentials, and append their paths to `redacted_paths`.

    `declared` maps field names to whether they are credentials, and overrides `CREDENTIAL_KEYS`.
    """
    if type(value) is str:
        redacted_text = redact_credentials(value)
        if redacted_text != value:
            redacted_paths.append(path[1:])
        return redacted_text
    if type(value) is FrozenList:
        return FrozenList(
            redact_json(item, redacted_paths, declared, f"{path}.{index}")
            for index, item in enumerate(value)
        )
    if type(value) is not FrozenDict:
        return value
    items: dict[str, Any] = {}
    for key, item in value.items():
        safe_key = redact_credentials(key)
        has_content = type(item) is not bool and item not in (None, "", REMOVED)
        if safe_key != key or (has_content and _is_secret_item(key, value, declared)):
            items[safe_key] = REMOVED
            redacted_paths.append(f"{path}.{safe_key}"[1:])
        else:
            items[key] = redact_json(item, redacted_paths, declared, f"{path}.{key}")
    return FrozenDict(items)


def find_declared_credentials(models: Iterable[Any]) -> dict[str, bool]:
    """Return the input keys that `models` mark with `Credential`. YES overrides NO."""
    declared: dict[str, bool] = {}
    for model in models:
        for _, field in walk_fields(model):
            for part in walk_annotation(*field.parts):
                if isinstance(part, Credential):
                    for key in _get_input_keys(field):
                        declared[key] = part.value or declared.get(key, False)
    return declared


def _get_input_keys(field: RecordField) -> Iterator[str]:
    yield field.name
    if field.info is None:
        return
    for alias in (field.info.alias, field.info.validation_alias, field.info.serialization_alias):
        for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            path = choice.path if isinstance(choice, AliasPath) else [choice]
            yield from [key for key in path if isinstance(key, str)][-1:]
