"""What the server is told of a protocol's rules of transfer."""

import inspect

from agent_node.protocols import Protocol
from agent_node.protocols.transfers import TransferProtocol
from quidpro.errors import BadInput
from quidpro.plan import TransferTerms
from quidpro.settings import RunSettings, Settings
from quidpro.transfer_rules import find_rule

# A rule's number fits in a byte.
MAX_RULES = 255


def transfer_terms(protocol: type[Protocol], settings: Settings, run: RunSettings) -> TransferTerms | None:
    if not issubclass(protocol, TransferProtocol):
        return None
    label, rules = f"protocol={run.protocol.name}", protocol.rules(settings)
    if isinstance(rules, str) or not all(isinstance(rule, str) for rule in rules):
        raise BadInput(f"{label}: rules() must return a tuple of names, such as ('pool', 'module:function')")
    if not 0 < len(rules) == len(set(rules)) <= MAX_RULES:
        raise BadInput(
            f"{label} needs 1 to {MAX_RULES} different rules of transfer, not {list(rules)!r:.200}"
        )
    imposed = protocol.bargain is TransferProtocol.bargain
    if not inspect.iscoroutinefunction(protocol.bargain):
        raise BadInput(f"{label}: bargain() must be declared with `async def`")
    if imposed and len(rules) > 1:
        raise BadInput(f"{label} has {len(rules)} rules of transfer, so it must define bargain() to choose")
    for rule in rules:
        try:
            find_rule(rule)
        except BadInput as error:
            raise BadInput(f"{label}: {error}") from error.__cause__
    share = protocol.practice_share(settings) if run.learn else 0
    if share and run.episodes == 1:
        raise BadInput(
            f"episodes=1: {label} plays some episodes for practice, so it needs 2 or more, or learn=false"
        )
    practice = min(max(1, round(share * run.episodes)), run.episodes - 1) if share else 0
    return TransferTerms(rules=tuple(rules), imposed=imposed, practice=practice)
