"""The phrases of a form: the built-in ones in phrases.yaml, and those that the form adds.

Text and phrases are both split into tokens (a word, a Chinese character or a punctuation mark).
So case, width, spacing and apostrophes never matter, and no match ends inside a word.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from ..form import Form
from ..languages import normalize_text
from ..phrase_syntax import Alternatives, Literal, Node, load_built_in_phrases, parse_phrase
from .matcher import Compiler, Matcher, State, TokenSpan

_LETTERS = r"[^\W_\u4e00-\u9fff]+"
_NAME_PARTICLES = ("of", "and", "&", "de", "van", "von")


class Span(NamedTuple):
    """The characters of a text from `start` up to, and excluding, `end`."""

    start: int
    end: int


class PhraseMatch(NamedTuple):
    """A phrase's match: the captured value as it was typed, and the text around it."""

    value: str
    remainder: str


class _TokenizedText(NamedTuple):
    tokens: tuple[str, ...]
    spans: list[Span]

    def get_span(self, token_span: TokenSpan) -> Span:
        return Span(self.spans[token_span.start].start, self.spans[token_span.end - 1].end)


def is_proper_name(text: str) -> bool:
    """Return whether `text` is capitalized like a proper name."""
    words = [word for word in text.split() if word not in _NAME_PARTICLES]
    return bool(words) and all(word[0].isupper() for word in words) and not text.isupper()


class Grammar:
    """A form's phrases by group. A field has the groups `FIELD.phrases` and `FIELD.answers`.

    Attributes:
        find_spans: Takes a group and a text, and returns where its phrases occur, in order.
        get_keywords: Takes a field's name, and returns the stems of the words that describe it.
    """

    def __init__(self, form: Form) -> None:
        self._phrases = {
            group: [*form.phrases.get(group, ()), *phrases]
            for group, phrases in load_built_in_phrases().items()
        }
        for name, spec in form.fields.items():
            self._phrases[f"{name}.phrases"] = list(spec.phrases)
            self._phrases[f"{name}.answers"] = list(spec.answers)
        compounds = "|".join(map(re.escape, self._phrases["whole_word"]))
        self._token_pattern = re.compile(rf"{compounds}|{_LETTERS}(?:['’]{_LETTERS})*|\S")
        self._tokenize_text = lru_cache(maxsize=512)(self._split_text)
        self._compile_group = cache(self._compile_phrases)
        self._compile_phrase = cache(self._compile_single_phrase)
        self.find_spans = lru_cache(maxsize=2048)(self._find_group_spans)
        self.get_keywords = cache(self._find_keywords)
        self._form = form
        self._compiler = Compiler(self.split_tokens, self._parse_group)
        self._labels = dict(_iterate_labels(form, self._phrases))
        self._fields_by_label = {
            self.split_tokens(label): name for label, name in self._labels.items()
        }

    def split_tokens(self, text: str) -> tuple[str, ...]:
        """Return the normalized tokens of `text`."""
        return self._tokenize_text(text).tokens

    def iterate_matches(self, group: str, texts: Iterable[str]) -> Iterator[PhraseMatch]:
        """Yield a match for each phrase of `group` that is the whole of one of `texts`."""
        for text in texts:
            matcher = self._build_matcher(text)
            for match in filter(None, map(matcher.match_all_tokens, self._compile_group(group))):
                if match.capture is None or match.capture.start == match.capture.end:
                    yield PhraseMatch("", text)
                else:
                    start, end = self._tokenize_text(text).get_span(match.capture)
                    yield PhraseMatch(text[start:end], f"{text[:start]} {text[end:]}")

    def matches_phrase(self, group: str, *texts: str) -> bool:
        """Return whether a phrase of `group` is the whole of one of `texts`."""
        return any(self.iterate_matches(group, texts))

    def find_phrase_spans(self, phrases: Iterable[str], text: str) -> list[Span]:
        """Return where any of `phrases` occurs in `text`, in order."""
        return self._find_state_spans(map(self._compile_phrase, phrases), text)

    def contains_any(self, text: str, *groups: str) -> bool:
        """Return whether a phrase of one of `groups` occurs anywhere in `text`."""
        return any(self.find_spans(group, text) for group in groups)

    def starts_with(self, group: str, text: str) -> bool:
        """Return whether `text` starts with a phrase of `group`."""
        return any(span.start == 0 for span in self.find_spans(group, text.strip()))

    def ends_with(self, group: str, text: str) -> bool:
        """Return whether `text` ends with a phrase of `group`, apart from an article."""
        text = re.sub(r"(?i)\b(?:the|an?)$", "", text.strip()).strip()
        return any(span.end == len(text) for span in self.find_spans(group, text))

    def find_content_tokens(self, text: str) -> frozenset[str]:
        """Return the stems of the words in `text`, without function words and negations."""
        tokenized = self._tokenize_text(text)
        ignored = [*self.find_spans("function_word", text), *self.find_spans("negation", text)]
        return frozenset(
            token.removesuffix("s")
            for token, span in zip(tokenized.tokens, tokenized.spans, strict=True)
            if token.isalnum() and not any(start <= span.start < end for start, end in ignored)
        )

    def describes_field(self, name: str, group: str) -> bool:
        """Return whether a phrase of `group` occurs in the field's name, labels or question."""
        return self.contains_any(self._describe_field(name), group)

    def has_label_in_group(self, name: str, group: str) -> bool:
        """Return whether a phrase of `group` is the whole of one of the field's labels."""
        labels = (label for label, owner in self._labels.items() if owner == name)
        return self.matches_phrase(group, *labels)

    def starts_with_keyword(self, name: str, text: str) -> bool:
        """Return whether the first word of `text` is a keyword of the field `name`."""
        first_word = re.match(r"[ -]*([^\W\u4e00-\u9fff]+|\w)", text)
        stems = self.find_content_tokens(first_word[1]) if first_word else frozenset()
        keywords = self.get_keywords(name)
        prefixes = tuple(keyword for keyword in keywords if len(keyword) > 2)  # bed in bedrooms
        return any(stem in keywords or stem.startswith(prefixes) for stem in stems)

    def find_labeled_fields(self, text: str) -> list[str]:
        """Return the fields whose labels occur in `text`, in order of first occurrence."""
        labels = (
            self.split_tokens(text[start:end]) for start, end in self.find_spans("label", text)
        )
        return list(dict.fromkeys(self._fields_by_label[label] for label in labels))

    def describes_with_word(self, name: str, word: str) -> bool:
        """Return whether `word` occurs in the field's name, labels or question."""
        return bool(self.find_phrase_spans([word], self._describe_field(name)))

    def _describe_field(self, name: str) -> str:
        spec = self._form.fields[name]
        texts = (*spec.label.values(), *spec.aliases, *spec.question.values(), spec.description)
        return " | ".join([name.replace("_", " "), *filter(None, texts)])

    def _find_keywords(self, name: str) -> frozenset[str]:
        return self.find_content_tokens(self._describe_field(name))

    def _find_group_spans(self, group: str, text: str) -> list[Span]:
        return self._find_state_spans(self._compile_group(group), text)

    def _find_state_spans(self, phrases: Iterable[State], text: str) -> list[Span]:
        matcher, tokenized = self._build_matcher(text), self._tokenize_text(text)
        matches = (match for phrase in phrases for match in matcher.find_matches(phrase))
        return sorted(tokenized.get_span(match.span) for match in matches)

    def _split_text(self, text: str) -> _TokenizedText:
        matches = list(self._token_pattern.finditer(text))
        tokens = (re.sub("['’]", "", normalize_text(match[0]).casefold()) for match in matches)
        spans = [Span(*match.span()) for match in matches]
        return _TokenizedText(tuple(token or "'" for token in tokens), spans)

    def _build_matcher(self, text: str) -> Matcher:
        tokenized = self._tokenize_text(text)

        def is_name(token_span: TokenSpan) -> bool:
            start, end = tokenized.get_span(token_span)
            return is_proper_name(text[start:end])

        return Matcher(tokenized.tokens, is_name)

    def _parse_group(self, group: str) -> list[Node]:
        if group != "label":
            return [parse_phrase(phrase) for phrase in self._phrases[group]]
        longest_first = sorted(self._labels, key=lambda label: -len(self.split_tokens(label)))
        return [Alternatives(tuple((Literal(label),) for label in longest_first))]

    def _compile_single_phrase(self, phrase: str) -> State:
        return self._compiler.compile_phrase(parse_phrase(phrase), group="")

    def _compile_phrases(self, group: str) -> list[State]:
        return [self._compiler.compile_phrase(phrase, group) for phrase in self._parse_group(group)]


@lru_cache(maxsize=256)
def get_grammar(form: Form) -> Grammar:
    """Return the grammar of `form`, which is built once."""
    return Grammar(form)


def _iterate_labels(form: Form, phrases: dict[str, list[str]]) -> Iterator[tuple[str, str]]:
    """Yield `(label, field name)`. A field's own labels come last, so that they take precedence."""
    types = [spec.type for spec in form.fields.values()]
    for name, spec in form.fields.items():
        if types.count(spec.type) == 1:
            yield from ((label, name) for label in phrases.get(f"{spec.type}_label", ()))
    for name, spec in form.fields.items():
        labels = (name.replace("_", " "), name, *spec.label.values(), *spec.aliases)
        yield from ((label, name) for label in labels if label.strip())
