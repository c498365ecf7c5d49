"""The sentinel's routine, as one kernel that goes from window to window without the GIL.

Its caller picks the tasks, so that the few windows that need attention take the same steps.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eventscope.compiled import kernel
from eventscope.cubescope.baseline import Sums, assess, lacks_room, teach
from eventscope.cubescope.calibration import Calibration, add_score, p_value
from eventscope.cubescope.cube import Cubes, cube_of
from eventscope.cubescope.features import Listing, list_features
from eventscope.cubescope.ledger import Marks
from eventscope.cubescope.sheet import Sheet
from eventscope.cubescope.volume import Volume, count_bits, forecast, remember, teach_volume

LIST = 1  # the window's features
SCORE = 2  # it, once they are listed
HALT = 4  # at a window that needs attention
CARRY = 8  # evidence on to the next window
NOTE = 16  # its alert, score and count
TEACH = 32  # the baseline and the volume
TEACH_RIVAL = 64  # a baseline alone, which has not scored it

EXPLAINED = 0.05  # the p-value up to which a window is given reasons
_FREEDOM = 8  # the degrees of freedom of the Student t that turns the volume's deviation into nats
_UNSETTLED = 3  # A baseline's first scores say more of it than of the stream.
_ODD, _WILD = 4.0, 6.0  # standard deviations of the volume
_CARRIED = 0.5  # of a window's score, into the next

STATE = np.dtype(
    [
        ("false_alarms", "f8"),
        ("carried", "f8"),  # the evidence that the next window starts with
        ("streak", "i8"),  # alerts in a row
    ]
)


class Post(NamedTuple):
    """What a patrol works with, apart from a baseline."""

    state: NDArray[Any]  # one line of `STATE`
    volume: Volume
    calibration: Calibration
    cubes: Cubes
    sheet: Sheet
    listing: Listing
    marks: Marks


@kernel
def patrol(post: Post, baseline: Sums, first: int, end: int, tasks: int, shift: float) -> int:
    """Returns the window at which it halted, or `end`. `shift` moves the volume's level."""
    own, tail, cubes = post.state[0], post.calibration.state[0], post.cubes
    for at in range(first, end):
        window, cube = post.sheet[at], cube_of(cubes, at)
        if tasks & LIST:
            list_features(cube, post.listing, len(post.volume.profile), window)
        features = post.listing.features[: window.features]
        events, doubt, nats = window.events, 0.0, 0.0
        if tasks & SCORE:
            forecast(post.volume, window, shift)
            # Counts may follow an ordinary swing of the volume, but a flood does not excuse itself.
            trust = min(max((_WILD - abs(window.deviation)) / (_WILD - _ODD), 0.0), 1.0)
            events = window.expected + trust * (window.events - window.expected)
            doubt = window.doubt
        if tasks & (SCORE | TEACH_RIVAL):
            nats = assess(baseline, features, cube.rows, window, events, doubt, post.marks)
        if tasks & SCORE:
            nats += (_FREEDOM + 1) / 2 * math.log1p(window.deviation**2 / _FREEDOM)
            window.score = nats + own.carried * window.follows
            window.p_value = p_value(post.calibration, window.score)
            window.alert = window.warm and window.p_value <= own.false_alarms
            window.streak, window.bits = own.streak, count_bits(window)
        if tasks & HALT:
            is_odd = window.alert or (window.warm and window.p_value <= EXPLAINED)
            if is_odd or (tasks & TEACH and lacks_room(baseline, window.features)):
                return at
        if tasks & CARRY:
            own.carried = _CARRIED * min(window.score, tail.start)  # never enough for an alert
        if tasks & NOTE:
            own.streak = own.streak + 1 if window.alert else 0
            # The windows of one incident are not so many separate chances.
            if own.streak <= 1 and baseline.state[0].windows >= _UNSETTLED:
                add_score(post.calibration, window.score)
            remember(post.volume, window)
        if tasks & (TEACH | TEACH_RIVAL):
            teach(baseline, features, cubes.admitted[cubes.first_values[at] :], window, post.marks)
        if tasks & TEACH:
            teach_volume(post.volume, window, post.listing.totals[0])
    return end
