"""The agent's loop."""

import numpy as np

from agent_node.learners import find_learner, find_learner_settings
from agent_node.protocols import find_protocol
from agent_node.protocols.base import Window
from agent_node.protocols.commitment import CommitmentProtocol
from agent_node.protocols.transfers import TransferProtocol
from agent_node.rollout import Rollout
from agent_node.seat import Seat, Spaces
from agent_node.spaces import learner_spaces
from quidpro.arrays import Bools, Figures, State, nest, total_per_seed, unnest
from quidpro.exchange.mesh import Mesh
from quidpro.exchange.peers import Peers
from quidpro.plan import ENV, Plan
from quidpro.plugins.checks import BadPlugin
from quidpro.role import Role
from quidpro.wire.frames import ACTION, OBSERVATION, Frame, observation_layout


class Agent(Role):
    def __init__(self, plan: Plan, seeds: range, mesh: Mesh) -> None:
        super().__init__(plan, seeds, mesh)
        self.seat = seat = Seat(plan, seeds, mesh.role)
        self.peers = Peers(plan, seeds, mesh, plan.peers(mesh.role))
        member = plan.run.member(seat.agent)

        protocol = find_protocol(member.protocol.name)
        self.protocol = protocol(protocol.Settings(**member.protocol.options), seat, self.peers)
        own = Spaces(plan.game.observation_sizes[seat.agent], plan.game.action_counts[seat.agent])
        extended = self.protocol.extend(own)
        self._spaces = learner_spaces(plan.game, seat.agent, extended, plan.run.history)
        # A history of continuous actions does not fit in bytes.
        same_input = extended.observation_size == own.observation_size and not plan.game.continuous
        self._input_type = plan.game.observation_type if same_input else "float32"

        settings = find_learner_settings(member.learner.name)(**member.learner.options)
        self.learner = self.protocol.learner = find_learner(member.learner.name)(settings, seat, self._spaces)

        self._layouts = [observation_layout(plan, len(seeds), seat.agent)]
        self._peer_numbers = [int(name) for name in self.peers.names]

    async def play(self, epoch: int) -> Figures:
        rollout = self._begin(epoch)
        if self.plan.bargains:
            await self._bargain(rollout)
        await self._play_episodes(rollout)
        if self.seat.selfish and not self.protocol.binding_transfers:
            np.copyto(rollout.shaped, rollout.rewards, where=rollout.active)
        self.peers.set_epoch_slots(rollout.playing)
        await self.protocol.finish(rollout)
        learnt = self.protocol.update(rollout) if self.seat.learns else {}
        await self.protocol.after_update(rollout)
        counted = self.plan.counted_episodes
        shaped_return = total_per_seed(rollout.shaped[..., :counted]) / counted
        own = {f"shaped_return_{self.seat.role}": shaped_return}
        figures = self.protocol.figures(rollout)
        if shared := figures.keys() & learnt.keys():
            member = self.plan.run.member(self.seat.agent)
            raise BadPlugin(
                f"protocol={member.protocol.name} and learner={member.learner.name} both return a figure "
                f"{min(shared)!r}, and metrics.csv has one column of that name; rename one of them"
            )
        return own | self.peers.count_sent() | learnt | figures

    def state(self) -> State:
        return nest(learner=self.learner.state(), protocol=self.protocol.state())

    def restore(self, state: State) -> None:
        self.learner.restore(unnest(state, "learner"))
        # An agent that was borrowed from under another protocol brings only its learner.
        if own := unnest(state, "protocol"):
            self.protocol.restore(own)

    def _begin(self, epoch: int) -> Rollout:
        rollout = Rollout(self.seat, self._spaces, epoch, self._input_type)
        # [peer, step, seed, episode]: who was within reach before each step, and after the last.
        self._reach: Bools | None = None
        if self.plan.game.local_neighbours:
            self._reach = np.zeros((len(self._peer_numbers), *rollout.observations.shape[:3]), bool)
        self.peers.begin(epoch)
        self.learner.begin(rollout)
        self.protocol.begin(rollout)
        return rollout

    async def _bargain(self, rollout: Rollout) -> None:
        """Everyone takes part, whoever will be in the game or within reach."""
        assert isinstance(self.protocol, TransferProtocol)
        bargained = np.arange(self.plan.run.episodes) < self.plan.counted_episodes
        self.peers.set_slots(0, np.tile(bargained, (len(self.seeds), 1)))
        report = zip(("rule", "proposals"), await self.protocol.bargain(rollout), strict=True)
        arrays = {name: np.asarray(array).astype(np.int32, casting="same_kind") for name, array in report}
        self.mesh.send((ENV,), Frame(ACTION, rollout.epoch, 0, arrays))

    async def _play_episodes(self, rollout: Rollout) -> None:
        steps, window = self.plan.game.steps, self.plan.window
        await self._observe(rollout, 0)
        await self._act(rollout, 0)
        for step in range(1, steps + 1):
            last = await self._observe(rollout, step)
            # Where messages decide no action, the server can work on the next step while they travel.
            if not last and self.protocol.windowed:
                await self._act(rollout, step)
            if last or step % window == 0:
                start = (step - 1) // window * window
                await self._shape(rollout, slice(start, min(start + window, steps)))
            if last:
                break
            if not self.protocol.windowed:
                await self._act(rollout, step)

    async def _observe(self, rollout: Rollout, step: int) -> bool:
        """Hears what precedes a step. Returns whether every episode is over."""
        (frame,) = await self.mesh.receive((ENV,), OBSERVATION, rollout.epoch, step, self._layouts)
        arrays = frame.arrays
        if step:
            rollout.rewards[step - 1] = arrays["reward"]
            if "terminated" in arrays:
                rollout.terminated[step - 1] = arrays["terminated"]
            for ending in ("terminated", "truncated"):
                if ending in arrays:
                    rollout.active[step:] &= ~arrays[ending]
            if "enforced" in arrays:
                rollout.enforced[step - 1] = arrays["enforced"]
            if "transfer" in arrays:
                rollout.transfers[step - 1] = arrays["transfer"]
        elif "rule" in arrays:
            rollout.rule[...] = arrays["rule"]
        if "playing" in arrays:
            self._note_players(rollout, step, arrays["playing"], frame.last)
        if "allowed" in arrays and not frame.last:
            self.protocol.apply_mask(rollout, step, arrays["allowed"])
        if self._reach is not None:
            self._reach[:, step] = arrays["neighbours"][self._peer_numbers]
        rollout.see(step, self.protocol.observe(rollout, step, arrays["observation"]))
        return frame.last

    def _note_players(self, rollout: Rollout, step: int, playing: Bools, last: bool) -> None:
        if rollout.playing is None:
            rollout.playing = np.repeat(rollout.active[None], len(playing), axis=0)
        steps, own = slice(step, None if last else step + 1), playing[self.seat.agent]
        rollout.playing[:, steps], rollout.active[steps] = playing[:, None], own

    async def _act(self, rollout: Rollout, step: int) -> None:
        reach = None if self._reach is None else self._reach[:, step]
        self.peers.set_slots(step, rollout.active[step], reach, rollout.playing_at(step))
        actions = await self.protocol.act(rollout, step)
        if self._spaces.continuous:
            arrays = {"action": actions.clip(-1, 1).astype(np.float32)}
        else:
            arrays = {"action": actions.astype(np.int32, casting="same_kind")}
        if self.plan.deal_steps and step % self.plan.deal_steps == 0:
            assert isinstance(self.protocol, CommitmentProtocol)
            arrays["deal"] = self.protocol.deal(step).astype(np.int32, casting="same_kind")
        self.mesh.send((ENV,), Frame(ACTION, rollout.epoch, step, arrays))

    async def _shape(self, rollout: Rollout, steps: slice) -> None:
        reach = None if self._reach is None else self._reach[:, steps.start + 1 : steps.stop + 1]
        self.peers.set_slots(steps.start, rollout.active[steps], reach, rollout.playing_at(steps))
        window = Window(rollout, steps, self.peers.neighbours, self.learner)
        np.copyto(rollout.shaped[steps], await self.protocol.shape(window), where=window.active)
