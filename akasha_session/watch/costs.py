"""What loops cost, in model requests and tokens."""

from collections import defaultdict, deque
from itertools import islice

from attrs import define, frozen

_MAX_REQUESTS = 4096
_MAX_CALLS = 200  # as far back as a tool loop can begin
_BYTES_PER_TOKEN = 4


@frozen
class Cost:
    steps: int = 0
    tokens: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.steps + other.steps, self.tokens + other.tokens)


@define
class Request:
    """One request to the model, and the calls that it made."""

    tokens: int = 0
    #: Of its text, calls and results, from which tokens are estimated if the host reports none.
    size: int = 0
    is_charged: bool = False


class Ledger:
    """Charge each request to at most one loop. Tokens may be reported after a request has been charged."""

    def __init__(self) -> None:
        self.latest = Request()
        self._requests: deque[Request] = deque(maxlen=_MAX_REQUESTS)
        self._calls: deque[Request] = deque(maxlen=_MAX_CALLS)
        self._charged: defaultdict[str, deque[Request]] = defaultdict(lambda: deque(maxlen=_MAX_REQUESTS))
        self._text: defaultdict[str, Cost] = defaultdict(Cost)

    def add_request(self, size: int = 0) -> None:
        self.latest = Request(size=size)
        self._requests.appendleft(self.latest)

    def add_call(self, request: Request, size: int) -> None:
        request.size += size
        self._calls.appendleft(request)

    def charge_calls(self, count: int) -> None:
        """Charge the requests that made the last calls."""
        for request in islice(self._calls, count):
            self.charge("tools", request)

    def charge_requests(self, stream: str, count: int) -> None:
        for request in islice(self._requests, count):
            self.charge(stream, request)

    def charge(self, stream: str, request: Request) -> None:
        if not request.is_charged:
            request.is_charged = True
            self._charged[stream].append(request)

    def charge_text(self, stream: str, steps: int, size: int) -> None:
        """Charge looped text alone, since the rest of its request may have been of use."""
        self._text[stream] += Cost(steps, size // _BYTES_PER_TOKEN)

    def has_text(self, stream: str) -> bool:
        return stream in self._text

    def settle(self) -> dict[str, Cost]:
        """Give what has been charged to each stream since the last time."""
        costs = self._text.copy()
        for stream, requests in self._charged.items():
            tokens = sum(request.tokens or request.size // _BYTES_PER_TOKEN for request in requests)
            costs[stream] += Cost(len(requests), tokens)
        self._text.clear()
        self._charged.clear()
        self._requests = deque(islice(self._requests, _MAX_CALLS), _MAX_REQUESTS)
        return dict(costs)
