"""What a column's name says about its role."""

import re
from dataclasses import dataclass


def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(words.split())


STAMPS = _vocabulary("timestamp datetime ts date epoch at when dt tstamp stamp unixtime utc dttm")
DAYS = _vocabulary("date datum fecha 日期 日付")
TIMES = STAMPS | DAYS
TIMES |= _vocabulary("time t zeit uhrzeit zeitstempel hora heure horodatage 时间 時刻 日時 время")
OPENINGS = _vocabulary(
    "start started begin created creation open opened pickup event occurred first"
)
CLOSINGS = _vocabulary(
    "end ended stop finish finished close closed resolved cleared dropoff updated modified last "
    "due expires expiry ingest ingested received loaded inserted shipped delivered birth dob "
    "ship delivery signup registered registration export exported"
)
TIME_UNITS = _vocabulary("s sec secs second seconds ms millis us ns minutes hours days")
CALENDAR = _vocabulary("year quarter month week day weekday dow hour minute second of name")
COORDINATES = _vocabulary("lat latitude lon lng long longitude")
ROW_NUMBERS = _vocabulary(
    "row index idx unnamed line lineno rownum seq offset record column number no"
)
COUNTS = _vocabulary("count counts cnt n num events requests hits")
PROSE = _vocabulary("message msg description comment comments text note notes details content body")

AMOUNTS = TIME_UNITS | _vocabulary(
    "amount amt price cost fare fee tip tips tax toll tolls total revenue balance salary surcharge "
    "bytes byte octets packets pkts size length len duration dur latency elapsed delay distance "
    "weight quantity qty count volume speed temperature temp age score value percent pct rate "
    "usd eur kb mb gb km kg miles rtt time"
)
CODES = _vocabulary(
    "id ids uid uuid guid code key no nr number port sport dport zip zipcode postcode type status "
    "class category kind version flag flags level severity priority sku pid proto protocol label "
    "sp dp spt dpt"
)
# These end a name without changing what it is about: a `device_id` is a device.
IDENTIFIERS = _vocabulary(
    "id uid uuid guid key no nr num number name concept ref serial identifier"
)

# What happened, plainly; then words that often, but not always, say so.
HAPPENINGS = _vocabulary(
    "event evt activity action alarm alert signature template message msg error fault "
    "operation op rule task step transition verb exception "
    "ereignis störung meldung fehler aktion aktivität événement evenement alarme alerte activité "
    "erreur evento alarma alerta allarme actividad acción 事件 告警 报警 イベント アラーム событие"
)
KINDS = _vocabulary(
    "type kind category class genre code name status state tag topic reason "
    "typ kategorie catégorie tipo categoría categoria 类型 種別 тип"
)
WEAK_KINDS = _vocabulary(
    "level severity priority method page path endpoint program process app service protocol proto "
    "component facility"
)

# Whose event it is: something that opens and closes, or something that is there all along.
CASES = _vocabulary("case sequence trace ticket order incident claim application episode")
ACTORS = _vocabulary(
    "user customer client account patient member player student visitor subscriber employee "
    "person driver buyer author actor device host hostname machine node server computer rack "
    "asset equipment sensor vehicle bike car truck turbine router switch unit instance pod "
    "entity subject card imei "
    "benutzer kunde gerät maschine anlage utilisateur appareil capteur équipement usuario cliente "
    "dispositivo equipo máquina utente 用户 设备 主机 ユーザー 機器 пользователь устройство"
)
WEAK_ACTORS = _vocabulary("session visit ip addr src source job thread conversation")
GOODS = _vocabulary("item product article movie sku page category vendor")
TARGETS = _vocabulary("dst dest destination target resp to")
PLACES = _vocabulary(
    "country city region zone location station area district borough site pickup dropoff gender "
    "sex currency language"
)

# Words that are often run together with the one before: `bikeid`, `starttime`, `usertype`.
_ENDINGS = _vocabulary(
    "timestamp datetime duration time date type code name count bytes port addr id ip"
)
_KNOWN = OPENINGS | CLOSINGS | HAPPENINGS | CASES | ACTORS | WEAK_ACTORS | TARGETS | PLACES
_KNOWN |= _vocabulary("trip rate status product item log")


@dataclass(frozen=True)
class Name:
    """A column's name as lower-case words, without numbers: `PULocationID` is pu location id."""

    words: tuple[str, ...]

    @classmethod
    def of(cls, name: str) -> "Name":
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
        spaced = re.sub(r"\b(orig|resp)_p$", r"\1 port", spaced)  # as Zeek names them
        words = re.findall(r"[^\W\d_]+", spaced.lower())
        return cls(tuple(piece for word in words for piece in _split(word)))

    def has(self, vocabulary: frozenset[str]) -> bool:
        return not vocabulary.isdisjoint(self.words)

    def is_only(self, vocabulary: frozenset[str]) -> bool:
        return bool(self.words) and vocabulary.issuperset(self.words)

    @property
    def last(self) -> str:
        return self.words[-1] if self.words else ""

    @property
    def subject(self) -> str:
        """The last word that is more than an identifier."""
        return next((word for word in reversed(self.words) if word not in IDENTIFIERS), "")


def _split(word: str) -> tuple[str, ...]:
    for ending in _ENDINGS:
        if word.endswith(ending) and word.removesuffix(ending) in _KNOWN:
            return word.removesuffix(ending), ending
    return (word,)
