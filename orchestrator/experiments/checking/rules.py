"""The rules of docs/reference/wire-protocol.md by name, and which of them a failure breaks.

A run enforces most of them. Only those that it lets pass have a check here.
"""

import contextlib
import json
import re

from orchestrator.launchers.base import describe_exit
from orchestrator.runtime.worker_pool import Symptom, WorkerFailure, WorkerPool
from orchestrator.storage.epoch import Epoch
from quidpro.addresses import is_loopback, split_address
from quidpro.errors import RunFailed
from quidpro.exchange.trace import ACT, NEGOTIATE, SHAPE
from quidpro.plan import ENV, Plan

RULES = {
    "hello": "Call Join with your role and key, and send a Hello of version 1",
    "ready": "Answer the Assignment with a Ready that holds your address",
    "links": "Open or accept every link of the Introductions, then send Linked",
    "link-keys": "Refuse a caller that lacks the link's key",
    "epochs": "Play every epoch that an Advance allows",
    "actions": "Answer each Observation but the last with a valid Action",
    "rounds": "Send each peer one valid Messages frame in every round",
    "slots": "Send no message in a step that you or the peer does not play",
    "reports": "Send a valid Report after each epoch",
    "traffic": "If you report traffic, count messages as the other end does",
    "heartbeats": "Send News at least four times in every timeout_s",
    "save": "Answer a Save with your state after the epoch that it names",
    "rejoin": "Call Join again after a Dismissal with rejoin",
    "failure": "Send a recoverable Failure when a link breaks, and stay joined",
    "restore": "Take back your state, and go on after the Assignment's epoch",
    "repeatability": "Play an epoch again as you did before",
    "masks": "Choose only actions that are allowed",
    "absences": "Go by who is playing",
    "transfers": "Take part in transfers, and bargain for no practice episode",
    "exit": "Exit after a Dismissal without rejoin",
}
# While epochs are played, what the orchestrator sees of an agent tells which rule it broke.
_BY_SYMPTOM = {Symptom.SILENT: "heartbeats", Symptom.LATE: "reports", Symptom.RAISED: "reports"}


class RuleBroken(Exception):
    def __init__(self, rule: str, how: str) -> None:
        self.rule, self.how = rule, how


def blame(pool: WorkerPool, role: str, rule: str) -> RuleBroken | RunFailed:
    """What the pool's failures say of an agent, while that rule was being tested."""
    named = re.compile(rf"role (\w+, )*{role}\b")

    def concerns_agent(failure: WorkerFailure) -> bool:
        return role in (failure.lost, failure.reporter) or bool(
            failure.reporter and named.search(failure.cause)
        )

    # Where all wait for each other, a peer's complaint says more than the agent's own.
    failure = max(pool.failures, key=lambda one: (one.symptom, concerns_agent(one), one.reporter != role))
    if not concerns_agent(failure):
        return RunFailed(f"one of quidpro's own roles stopped the check: {failure.cause}")
    if failure.reporter not in (None, role):
        seen = "actions" if failure.reporter == ENV else "rounds"
        return RuleBroken(seen if rule in ("epochs", "save") else rule, failure.cause)
    if failure.lost and rule == "epochs":
        rule = _BY_SYMPTOM.get(failure.symptom, rule)
    return RuleBroken(rule, explain_failure(failure, pool))


def explain_failure(failure: WorkerFailure, pool: WorkerPool) -> str:
    if failure.reporter:
        kind = "recoverable" if failure.symptom is Symptom.LINK_LOST else "not recoverable"
        return f"role {failure.reporter} sent a Failure that is {kind}: {failure.cause}"
    if failure.lost and failure.symptom is Symptom.EXITED:
        return f"role {failure.lost} {describe_exit(pool.processes[failure.lost]['exit_code'])}"
    return failure.cause


def check_address(address: str) -> None:
    with contextlib.suppress(ValueError):
        if is_loopback(split_address(address)[0]):
            return
    raise RuleBroken("ready", f"its address is {address!r}, not host:port with the host of its credentials")


def check_slots(epoch: Epoch, role: str, plan: Plan) -> None:
    """From the trace, which holds an action for each step that an agent played."""
    lines = [json.loads(line) for line in epoch.trace]
    played = {(line["sender"], line["episode"], line["step"]) for line in lines if line["phase"] == ACT}
    for line in lines:
        if line["sender"] != role or line["phase"] not in (NEGOTIATE, SHAPE):
            continue
        sent = "role {sender} sent role {receiver} a {kind} in episode {episode}, step {step}".format(**line)
        if plan.transfers and (line["phase"], line["step"]) == (NEGOTIATE, 0):
            # Everyone takes part in a bargain, whoever will play.
            if line["episode"] >= plan.counted_episodes:
                raise RuleBroken("transfers", f"{sent}, but that episode is for practice")
            continue
        for agent in filter(str.isdigit, (role, line["receiver"])):
            if (agent, line["episode"], line["step"]) not in played:
                raise RuleBroken("slots", f"{sent}, which role {agent} did not play")


def check_traffic(epoch: Epoch, role: str) -> None:
    for (sender, receiver, kind), counts in epoch.traffic.items():
        if role in (sender, receiver) and counts.messages != (arrived := counts.delivered + counts.dropped):
            raise RuleBroken(
                "traffic",
                f"in epoch {epoch.number}, role {sender} counted {counts.messages} {kind} messages "
                f"to role {receiver}, which counted {arrived}",
            )
