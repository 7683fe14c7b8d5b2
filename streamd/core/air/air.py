"""The parts that decide what airs, for those that read several of them."""

from typing import NamedTuple

from streamd.core.air.director import Director
from streamd.core.air.idling import Idling
from streamd.core.air.opening import Opening
from streamd.core.air.pacer import Pacer
from streamd.core.air.schedule import Schedule
from streamd.core.library.buffer import Buffer


class Air(NamedTuple):
    buffer: Buffer
    director: Director
    pacer: Pacer
    schedule: Schedule
    opening: Opening
    idling: Idling
