"""Which calls a group of findings is about."""

_KEPT_IN_FULL = 50


class Pairs:
    """A group's first pairs of sides, by name, and after those only each that names a new call.

    So every call in the group is named, in a list that does not grow with their number squared.
    """

    def __init__(self) -> None:
        self.listed: dict[tuple[str, str], None] = {}
        self._named: set[str] = set()

    @property
    def keeps_all(self) -> bool:
        return len(self.listed) < _KEPT_IN_FULL

    def add(self, first: str, second: str) -> None:
        if self.keeps_all or first not in self._named or second not in self._named:
            self.listed[first, second] = None
            self._named.update((first, second))
