"""The 64-bit digest of an item.

From the top, a digest has a 28-bit tag, 35 bits of a hash of the whole content, and a flag. The tag
of a tool call or result is a hash of the call's id, which pairs the two. The tag of a text is a
short hash of each of its ends, so a text is recognised with a timestamp or a heading added.

Saved files hold digests, so each part is keyed with the user's `secret`: without that, nobody can
test a guess at a prompt. A digest is first worked out unkeyed, as saved format 1 has it, and then
passed through `keyed`. That keeps which parts are equal, so old files can be keyed when read.
"""

import hashlib
from array import array
from functools import cache
from typing import get_args

import xxhash
from msgspec import Raw

from ..core.contents import ItemKind
from .secret import user_secret

hash_of = xxhash.xxh3_64_intdigest

_TAG_SHIFT = 36
_END_BITS = 14
_END_MASK = (1 << _END_BITS) - 1
_CONTENT_MASK = (1 << _TAG_SHIFT) - 2
_SIGN = 1 << 63
_END_LENGTH = 24
_IGNORED_AT_ENDS = b"0123456789 \t\r\n"
_KINDS_WITHOUT_ENDS = frozenset(
    map(get_args(ItemKind).index, ("tools", "tool_call", "tool_result", "media"))
)


def utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def of_text(text: str, role: int) -> int:
    data = utf8(text)
    start = hash_of(data[:96].translate(None, _IGNORED_AT_ENDS)[:_END_LENGTH]) & _END_MASK
    end = hash_of(data[-96:].translate(None, _IGNORED_AT_ENDS)[-_END_LENGTH:]) & _END_MASK
    return _join(start << _END_BITS | end, hash_of(data, role), role)


def of_data(data: bytes, role: int, call_id: str | None = None) -> int:
    content = hash_of(data, role)
    return _join((hash_of(utf8(call_id)) if call_id else content) >> _TAG_SHIFT, content, role)


def of_logged_result(data: Raw) -> int:
    """A quicker digest for a log's raw JSON. Its tag is of the content too."""
    return (keyed_hash(hash_of(data)) & ~1) - _SIGN


def of_unseen(name: str, role: int) -> int:
    """For a text that is known only by a name, which a file may show, such as a response's id."""
    return of_data(keyed_hash(hash_of(utf8(name))).to_bytes(8), role)


def tag(digest: int) -> int:
    return digest >> _TAG_SHIFT


def content(digest: int) -> int:
    """The part that is equal for equal content, whichever call it answers."""
    return digest & _CONTENT_MASK


def with_content(digest: int, other: int) -> int:
    return digest & ~_CONTENT_MASK | other & _CONTENT_MASK


def end_alike(first: int, second: int) -> bool:
    return not tag(first ^ second) & _END_MASK


def are_alike(first: int, second: int) -> bool:
    """Whether two texts begin or end in the same way."""
    return not tag(first ^ second) >> _END_BITS or end_alike(first, second)


def flagged(digest: int) -> int:
    return digest | 1


def is_flagged(digest: int) -> bool:
    return bool(digest & 1)


def _join(tag: int, content: int, kind: int) -> int:
    return keyed((tag << _TAG_SHIFT | content & _CONTENT_MASK) - _SIGN, kind)


def keyed(unkeyed: int, kind: int) -> int:
    bits = unkeyed + _SIGN
    if kind in _KINDS_WITHOUT_ENDS:
        # A file shows its calls' ids. If their tags were shuffled, each would give two places away.
        tag = keyed_hash(bits >> _TAG_SHIFT << _TAG_SHIFT) >> _TAG_SHIFT
    else:
        shuffled = _shuffled_ends()
        tag = shuffled[bits >> _TAG_SHIFT + _END_BITS] << _END_BITS
        tag |= shuffled[bits >> _TAG_SHIFT & _END_MASK]
    return (tag << _TAG_SHIFT | keyed_hash(bits & _CONTENT_MASK) & _CONTENT_MASK | bits & 1) - _SIGN


def keyed_hash(unkeyed: int) -> int:
    """A 64-bit hash that tells nothing to anyone who lacks the secret."""
    mac = _blank_mac().copy()
    mac.update(unkeyed.to_bytes(8))
    return int.from_bytes(mac.digest())


def secret_mark() -> int:
    """Tells nearly any two secrets apart, and is too short to tell who a user is."""
    return keyed_hash(0) % 1000


@cache
def _blank_mac() -> hashlib.blake2b:
    return hashlib.blake2b(key=user_secret(), digest_size=8)


@cache
def _shuffled_ends() -> "array[int]":
    """A secret order of the ends' hashes. Hashing so few bits again would make some collide."""
    ranks = array("Q", hashlib.shake_256(user_secret()).digest(8 << _END_BITS))
    return array("H", sorted(range(len(ranks)), key=ranks.__getitem__))
