"""What sets OpenCL C apart from the rest of the C family."""

import re

from gpudiff.languages.c.frontend import CFrontend
from gpudiff.languages.signature import Type, vector_of

_IDS = {
    "global_id": "_G.{0}",
    "group_id": "_W.{0}",
    "local_id": "_L.{0}",
    "local_size": "_S.{0}",
    "num_groups": "_N.{0}",
    "global_size": "(_N.{0} * _S.{0})",
}
_ID = re.compile(rf"\bget_({'|'.join(_IDS)})\s*\(\s*([012])[uU]?\s*\)")


class OpenCL(CFrontend):
    kernel_words = ("kernel", "__kernel")
    barriers = r"(?:\w+_)?barrier"
    narrowed = "as_float(as_uint((float)({})) & ~0x1fffu)"
    subgroups = "sub_group"
    single_precision = r"\b(float|vload_half)\b"
    fast_math = r"\bnative_\w+\s*\("

    def vector(self, name: str, element: Type, count: int) -> Type:
        size = element.size * (4 if count == 3 else count)  # a vector of three is padded to four
        return vector_of(name, element, count, size, size)

    def respelt(self, body: str) -> str:
        body = _ID.sub(lambda call: _IDS[call[1]].format("xyz"[int(call[2])]), body)
        return re.sub(r"\b(__)?local(?=\s+\w)", "__shared__", body)


FRONTEND = OpenCL()
