"""Finds where the links in plain text start and end."""

import re
from collections.abc import Collection, Iterator

WEB_ADDRESS = re.compile(r"""(?i)https?://[^\s<>"]+""")

# Unicode reserves these characters for a program's own use. They mark where a value starts and ends in markup.
VALUE, END, URL_VALUE = "\ufdd0", "\ufdd1", "\ufdd2"

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_STOPS = '\\s<>"\u200e\u200f\u060c\u061b\u061f\u3000-\u303f\uff01-\uff20'
# Where words are not set apart by spaces, a letter of such a script after an ASCII one belongs to the sentence.
_BODY = re.compile(f"(?:(?![A-Za-z0-9{END}][{_UNSPACED}])[^{_STOPS}])*+[A-Za-z0-9{END}]?")
_CHANGE_OF_SCRIPT = f"[A-Za-z0-9][{_UNSPACED}]"  # It is slow to compile, and ASCII never needs it.
_CONTINUES = re.compile(rf"[-\w/?#&=%.:~+@{VALUE}]", re.ASCII)
_START = re.compile(f"(?i)https?://|{URL_VALUE}")
_BARE = r"(?<![\w+.@-])(?:[\w+.-]++://|[\w+-]++(?:[.@][\w+-]++)++(?<=[a-z]{2}))"
_ANY_START = re.compile(_BARE, re.ASCII | re.IGNORECASE)


def web_links(text: str, values: Collection[str] = ()) -> Iterator[tuple[int, int]]:
    """Yields the start and end of each web address. `values` are what the template printed into the text.

    A value that is a URL is exactly the link, unless the template goes on with a path or a query.
    """
    return _spans(_START, text, values)


def all_links(text: str, values: Collection[str] = ()) -> Iterator[tuple[int, int]]:
    """Yields the start and end of all that a phone would link, such as `acme.example/a` or an email address."""
    return _spans(_ANY_START, text, values)


def set_apart(text: str, values: Collection[str]) -> str:
    """Puts a space after each link that runs into a word, because apps take all up to a space as the link."""
    if text.isascii():
        return text
    ends = [end for _, end in web_links(text, values) if text[end : end + 1].isalpha()]
    return " ".join(text[start:end] for start, end in zip([0, *ends], [*ends, len(text)], strict=True))


def is_script(url: str) -> bool:
    """Says whether opening a URL could run code or read local files."""
    # Browsers skip spaces and control characters when they read a scheme.
    return re.match(r"(?i)(javascript|vbscript|data|blob|file):", re.sub(r"[^!-~]", "", url)) is not None


def _spans(starts: re.Pattern[str], text: str, values: Collection[str]) -> Iterator[tuple[int, int]]:
    urls = {value for value in values if WEB_ADDRESS.fullmatch(value) or value.startswith(URL_VALUE)}
    lengths = sorted({len(url) for url in urls}, reverse=True)
    position, evened = 0, _in_one_script(text, values)
    while found := starts.search(text, position):
        start = found.start()
        known = next((url for length in lengths if (url := text[start : start + length]) in urls), "")
        position = least = start + len(known) if known else found.end()
        if known:
            goes_on = _CONTINUES.match(text, least) or (
                known[-1] in "/=" and any(value and text.startswith(value, least) for value in values)
            )
        else:
            goes_on = found[0].endswith("/") or text[least : least + 1] in tuple("/?#:")
        if goes_on and (body := _BODY.match(evened, least)):
            position += len(_without_closing_punctuation(body[0]))
        if known or position > least or not found[0].endswith("/"):
            yield start, position


def _in_one_script(text: str, values: Collection[str]) -> str:
    """Overwrites the unspaced letters of a value such as `Python入門`, so that a link does not end inside it."""
    mixed = {each for each in values if not each.isascii() and re.search(_CHANGE_OF_SCRIPT, each) and "://" not in each}
    for value in sorted(mixed, key=lambda each: (-len(each), each)):
        text = text.replace(value, re.sub(f"[{_UNSPACED}]", "x", value))
    return text


def _without_closing_punctuation(link: str) -> str:
    return link.rstrip(".,;:!?'”’»…" + ("" if "(" in link else ")") + ("" if "[" in link else "]"))
