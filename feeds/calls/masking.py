"""Masks passwords and tokens, before anything keeps them. See docs/effects.md."""

import re
from functools import lru_cache

from anrad.model_format.effects import MASK

# A zero byte stands between arguments, since one of them may be a whole line for a shell.
_START, _GAP = r"(?<![^\s\0\"'])", r"[\s\0]+"
_VALUE = r"""(?:(?<=\0)[^\0]+|"[^"\0]*"?|'[^'\0]*'?|[^\s\0]+)"""
_WORD = (
    r"(?i:(?:pass|pwd|pw\b|secret|token|key|auth|credential|cookie|session|signature)"
    r"[\w.-]{0,32}+(?<!file)(?<!path)(?<!dir))"
)
_FLAG = rf"--?[\w.-]{{0,32}}?{_WORD}"
_RULES = tuple(
    re.compile(rule)
    for rule in (
        r"(\w://[^/\s\0:@]*:)[^\s\0]+(?=@)",
        r"(\w://)[^/\s\0:@]+(?=@)",
        rf"({_START}[^/\s\0:@]+:)(?!//)[^\s\0]+(?=@)",
        r"([?&][\w.%\[\]-]+=)[^&\s\0\"']+",
        rf"(\0{_FLAG}=)[^\0]+",
        rf"(['\"]{_FLAG}=)[^\0'\"]+",
        r"((?i:authorization|cookie): *)[^\0\"']+",
        rf"({_WORD}\\?[\"']? *[=:] *)(?!\*\*\*){_VALUE}",
        rf"({_START}{_FLAG}{_GAP})(?!--){_VALUE}",
        rf"({_START}(?i:password|identified[\w ]{{0,40}} by|\w*pass|auth|bearer){_GAP})"
        rf"(?!-){_VALUE}",
        rf"({_START}(?:-[uU]|--(?:proxy-)?user)[=\s\0]*[^\s\0:%]*[:%])[^\s\0]+",
        # These letters are also mkdir's -p and ssh's, so a path or a port is left as it is.
        rf"({_START}-[pPawWk]{_GAP})(?![-/.~|;&<>]|\d{{1,5}}(?![^\s\0])){_VALUE}",
        rf"({_START}-[pP])(?![a-zA-Z]*(?![^\s\0])|/){_VALUE}",
        rf"(\b(?:mysql|mariadb|sshpass|7z|rar)[^;|&]{{0,400}}?[\s\0]-p(?:{_GAP}(?=\d))?){_VALUE}",
        rf"((?:[a-z_]passwd|openssl{_GAP}passwd){_GAP}(?:[^;|&]*[\s\0])?)[^\s\0;|&]+",
        r"(\b(?:echo|printf) )[^|\0]+(?=\|[^|\0]*(?:passw|sudo))",
    )
)
_SESSION = re.compile(r"(?i)(/\w{0,8}?sess(?:ion)?(?:id)?s?[_/-]?)[a-z\d,-]{20,}(?![^/.])")
_RUN = re.compile(r"[\w+=-]{20,}")
_RANDOM = re.compile(
    r"(?=[^\W_]{16})[^\W_]*?(?:\d[a-zA-Z]+\d|[a-z][A-Z]+[a-z]+[A-Z]{2})|[\da-f]{8}(?:-[\da-f]{4}){3}"
    r"|(?:AKIA|ASIA)[A-Z\d]{16}"
)


@lru_cache(256)
def masked_arguments(arguments: tuple[str, ...]) -> tuple[str, ...]:
    if len(arguments) == 1 and " " not in arguments[0]:
        return (masked_path(arguments[0]),)
    return tuple(_masked("\0".join(arguments)).split("\0")) if arguments else ()


def masked_path(path: str) -> str:
    """A program may hand a URL to the kernel as if it were a path."""
    return _masked(path) if "://" in path or "=" in path.partition("?")[2] else path


def masked_session(path: str) -> str:
    """The name of a session's file lets its reader log in."""
    return _SESSION.sub(rf"\1{MASK}", path) if "sess" in path else path


def _masked(text: str) -> str:
    for rule in _RULES:
        text = rule.sub(rf"\1{MASK}", text)
    return _RUN.sub(_without_token, text)


def _without_token(run: re.Match[str]) -> str:
    flag, equals, value = run[0].partition("=") if run[0][0] == "-" else ("", "", run[0])
    return flag + equals + MASK if _RANDOM.search(value) else run[0]
