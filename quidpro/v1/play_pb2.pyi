from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ValueType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    VALUE_TYPE_FLOAT32: _ClassVar[ValueType]
    VALUE_TYPE_INT32: _ClassVar[ValueType]
    VALUE_TYPE_UINT8: _ClassVar[ValueType]
    VALUE_TYPE_BOOL: _ClassVar[ValueType]
VALUE_TYPE_FLOAT32: ValueType
VALUE_TYPE_INT32: ValueType
VALUE_TYPE_UINT8: ValueType
VALUE_TYPE_BOOL: ValueType

class Frame(_message.Message):
    __slots__ = ("epoch", "step", "last", "observation", "action", "messages")
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    MESSAGES_FIELD_NUMBER: _ClassVar[int]
    epoch: int
    step: int
    last: bool
    observation: Observation
    action: Action
    messages: Messages
    def __init__(self, epoch: _Optional[int] = ..., step: _Optional[int] = ..., last: _Optional[bool] = ..., observation: _Optional[_Union[Observation, _Mapping]] = ..., action: _Optional[_Union[Action, _Mapping]] = ..., messages: _Optional[_Union[Messages, _Mapping]] = ...) -> None: ...

class Observation(_message.Message):
    __slots__ = ("observation", "reward", "terminated", "truncated", "neighbours", "enforced", "allowed", "playing", "rule", "transfer")
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    TERMINATED_FIELD_NUMBER: _ClassVar[int]
    TRUNCATED_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOURS_FIELD_NUMBER: _ClassVar[int]
    ENFORCED_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    PLAYING_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_FIELD_NUMBER: _ClassVar[int]
    observation: bytes
    reward: bytes
    terminated: bytes
    truncated: bytes
    neighbours: bytes
    enforced: bytes
    allowed: bytes
    playing: bytes
    rule: bytes
    transfer: bytes
    def __init__(self, observation: _Optional[bytes] = ..., reward: _Optional[bytes] = ..., terminated: _Optional[bytes] = ..., truncated: _Optional[bytes] = ..., neighbours: _Optional[bytes] = ..., enforced: _Optional[bytes] = ..., allowed: _Optional[bytes] = ..., playing: _Optional[bytes] = ..., rule: _Optional[bytes] = ..., transfer: _Optional[bytes] = ...) -> None: ...

class Action(_message.Message):
    __slots__ = ("action", "deal", "continuous_action", "rule", "proposals")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    DEAL_FIELD_NUMBER: _ClassVar[int]
    CONTINUOUS_ACTION_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    PROPOSALS_FIELD_NUMBER: _ClassVar[int]
    action: bytes
    deal: bytes
    continuous_action: bytes
    rule: bytes
    proposals: bytes
    def __init__(self, action: _Optional[bytes] = ..., deal: _Optional[bytes] = ..., continuous_action: _Optional[bytes] = ..., rule: _Optional[bytes] = ..., proposals: _Optional[bytes] = ...) -> None: ...

class Messages(_message.Message):
    __slots__ = ("kind", "present", "values", "type", "allowed", "playing")
    KIND_FIELD_NUMBER: _ClassVar[int]
    PRESENT_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    PLAYING_FIELD_NUMBER: _ClassVar[int]
    kind: str
    present: bytes
    values: bytes
    type: ValueType
    allowed: bytes
    playing: bytes
    def __init__(self, kind: _Optional[str] = ..., present: _Optional[bytes] = ..., values: _Optional[bytes] = ..., type: _Optional[_Union[ValueType, str]] = ..., allowed: _Optional[bytes] = ..., playing: _Optional[bytes] = ...) -> None: ...
