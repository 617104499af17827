from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class News(_message.Message):
    __slots__ = ("hello", "ready", "linked", "report", "saved", "failure", "heartbeat")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    LINKED_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    SAVED_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    ready: Ready
    linked: Linked
    report: Report
    saved: Saved
    failure: Failure
    heartbeat: Heartbeat
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., ready: _Optional[_Union[Ready, _Mapping]] = ..., linked: _Optional[_Union[Linked, _Mapping]] = ..., report: _Optional[_Union[Report, _Mapping]] = ..., saved: _Optional[_Union[Saved, _Mapping]] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., heartbeat: _Optional[_Union[Heartbeat, _Mapping]] = ...) -> None: ...

class Order(_message.Message):
    __slots__ = ("assignment", "introductions", "advance", "save", "dismissal")
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    INTRODUCTIONS_FIELD_NUMBER: _ClassVar[int]
    ADVANCE_FIELD_NUMBER: _ClassVar[int]
    SAVE_FIELD_NUMBER: _ClassVar[int]
    DISMISSAL_FIELD_NUMBER: _ClassVar[int]
    assignment: Assignment
    introductions: Introductions
    advance: Advance
    save: Save
    dismissal: Dismissal
    def __init__(self, assignment: _Optional[_Union[Assignment, _Mapping]] = ..., introductions: _Optional[_Union[Introductions, _Mapping]] = ..., advance: _Optional[_Union[Advance, _Mapping]] = ..., save: _Optional[_Union[Save, _Mapping]] = ..., dismissal: _Optional[_Union[Dismissal, _Mapping]] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("version", "pid", "host", "features", "blas")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    HOST_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    BLAS_FIELD_NUMBER: _ClassVar[int]
    version: int
    pid: int
    host: str
    features: _containers.RepeatedScalarFieldContainer[str]
    blas: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, version: _Optional[int] = ..., pid: _Optional[int] = ..., host: _Optional[str] = ..., features: _Optional[_Iterable[str]] = ..., blas: _Optional[_Iterable[str]] = ...) -> None: ...

class Assignment(_message.Message):
    __slots__ = ("plan", "roles", "first_seed", "seeds", "epoch", "state", "attempt", "access")
    class AccessEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    PLAN_FIELD_NUMBER: _ClassVar[int]
    ROLES_FIELD_NUMBER: _ClassVar[int]
    FIRST_SEED_FIELD_NUMBER: _ClassVar[int]
    SEEDS_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    ACCESS_FIELD_NUMBER: _ClassVar[int]
    plan: str
    roles: _containers.RepeatedScalarFieldContainer[str]
    first_seed: int
    seeds: int
    epoch: int
    state: bytes
    attempt: str
    access: _containers.ScalarMap[str, str]
    def __init__(self, plan: _Optional[str] = ..., roles: _Optional[_Iterable[str]] = ..., first_seed: _Optional[int] = ..., seeds: _Optional[int] = ..., epoch: _Optional[int] = ..., state: _Optional[bytes] = ..., attempt: _Optional[str] = ..., access: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Ready(_message.Message):
    __slots__ = ("address",)
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    address: str
    def __init__(self, address: _Optional[str] = ...) -> None: ...

class Introductions(_message.Message):
    __slots__ = ("links",)
    LINKS_FIELD_NUMBER: _ClassVar[int]
    links: _containers.RepeatedCompositeFieldContainer[Introduction]
    def __init__(self, links: _Optional[_Iterable[_Union[Introduction, _Mapping]]] = ...) -> None: ...

class Introduction(_message.Message):
    __slots__ = ("peer", "key", "address")
    PEER_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    peer: str
    key: str
    address: str
    def __init__(self, peer: _Optional[str] = ..., key: _Optional[str] = ..., address: _Optional[str] = ...) -> None: ...

class Linked(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Advance(_message.Message):
    __slots__ = ("settled", "until")
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    settled: int
    until: int
    def __init__(self, settled: _Optional[int] = ..., until: _Optional[int] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("epoch", "figures", "traffic", "waits", "trace")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    FIGURES_FIELD_NUMBER: _ClassVar[int]
    TRAFFIC_FIELD_NUMBER: _ClassVar[int]
    WAITS_FIELD_NUMBER: _ClassVar[int]
    TRACE_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    figures: _containers.RepeatedCompositeFieldContainer[Figure]
    traffic: _containers.RepeatedCompositeFieldContainer[Traffic]
    waits: _containers.RepeatedCompositeFieldContainer[Waits]
    trace: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, epoch: _Optional[int] = ..., figures: _Optional[_Iterable[_Union[Figure, _Mapping]]] = ..., traffic: _Optional[_Iterable[_Union[Traffic, _Mapping]]] = ..., waits: _Optional[_Iterable[_Union[Waits, _Mapping]]] = ..., trace: _Optional[_Iterable[str]] = ...) -> None: ...

class Figure(_message.Message):
    __slots__ = ("name", "values", "role")
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    name: str
    values: _containers.RepeatedScalarFieldContainer[float]
    role: str
    def __init__(self, name: _Optional[str] = ..., values: _Optional[_Iterable[float]] = ..., role: _Optional[str] = ...) -> None: ...

class Traffic(_message.Message):
    __slots__ = ("sender", "receiver", "kind", "messages", "delivered", "dropped", "frames", "bytes", "payload_bytes", "empty_frames", "seal_bytes", "messages_by_seed", "payload_bytes_by_seed")
    SENDER_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    DELIVERED_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    FRAMES_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    EMPTY_FRAMES_FIELD_NUMBER: _ClassVar[int]
    SEAL_BYTES_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_BY_SEED_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_BYTES_BY_SEED_FIELD_NUMBER: _ClassVar[int]
    sender: str
    receiver: str
    kind: str
    messages: int
    delivered: int
    dropped: int
    frames: int
    bytes: int
    payload_bytes: int
    empty_frames: int
    seal_bytes: int
    messages_by_seed: _containers.RepeatedScalarFieldContainer[int]
    payload_bytes_by_seed: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, sender: _Optional[str] = ..., receiver: _Optional[str] = ..., kind: _Optional[str] = ..., messages: _Optional[int] = ..., delivered: _Optional[int] = ..., dropped: _Optional[int] = ..., frames: _Optional[int] = ..., bytes: _Optional[int] = ..., payload_bytes: _Optional[int] = ..., empty_frames: _Optional[int] = ..., seal_bytes: _Optional[int] = ..., messages_by_seed: _Optional[_Iterable[int]] = ..., payload_bytes_by_seed: _Optional[_Iterable[int]] = ...) -> None: ...

class Waits(_message.Message):
    __slots__ = ("role", "kind", "seconds")
    ROLE_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    role: str
    kind: str
    seconds: bytes
    def __init__(self, role: _Optional[str] = ..., kind: _Optional[str] = ..., seconds: _Optional[bytes] = ...) -> None: ...

class Save(_message.Message):
    __slots__ = ("epoch",)
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    def __init__(self, epoch: _Optional[int] = ...) -> None: ...

class Saved(_message.Message):
    __slots__ = ("epoch", "state", "socket_bytes")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    SOCKET_BYTES_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    state: bytes
    socket_bytes: _containers.RepeatedCompositeFieldContainer[SocketBytes]
    def __init__(self, epoch: _Optional[int] = ..., state: _Optional[bytes] = ..., socket_bytes: _Optional[_Iterable[_Union[SocketBytes, _Mapping]]] = ...) -> None: ...

class SocketBytes(_message.Message):
    __slots__ = ("sender", "receiver", "bytes", "segments")
    SENDER_FIELD_NUMBER: _ClassVar[int]
    RECEIVER_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    sender: str
    receiver: str
    bytes: int
    segments: int
    def __init__(self, sender: _Optional[str] = ..., receiver: _Optional[str] = ..., bytes: _Optional[int] = ..., segments: _Optional[int] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("cause", "recoverable", "traceback")
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    RECOVERABLE_FIELD_NUMBER: _ClassVar[int]
    TRACEBACK_FIELD_NUMBER: _ClassVar[int]
    cause: str
    recoverable: bool
    traceback: str
    def __init__(self, cause: _Optional[str] = ..., recoverable: _Optional[bool] = ..., traceback: _Optional[str] = ...) -> None: ...

class Heartbeat(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Dismissal(_message.Message):
    __slots__ = ("rejoin",)
    REJOIN_FIELD_NUMBER: _ClassVar[int]
    rejoin: bool
    def __init__(self, rejoin: _Optional[bool] = ...) -> None: ...
