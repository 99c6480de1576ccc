"""Taking one node from its layout to a plan's. Each step is read off the Node, so any run can finish another's."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..._base.errors import Conflict, FleetError, NodeBusy, Refused, Timeout
from ..._base.polling import poll
from ..._capacity.ledger import Plan
from ..._clusters.access.purposes import OUR_MIG_CONFIG_MAP
from ..._hardware.mig.cards import Card
from ..._kube import holds
from ..._kube.client import Client
from ..._kube.holds import Patch
from .. import reboots
from ..journal import APPLIED, APPLYING, RESTORING, Applied, Journal, as_annotation
from ..layouts import Layouts, as_text, from_texts, in_words, totals
from ..nodes import CONFIG, FAILED, PENDING, REBOOTING, STATE, SUCCESS, MigNode
from ..parted import entry_for, names_for
from ..survey import Operator
from ..workloads import read_gpu_users, refuse_if_busy
from .held_node import POLL_SECONDS, HeldNode, noting

# The kubelet refreshes a mounted ConfigMap within about two minutes. Until then a new entry fails as unknown.
_MOUNT_SECONDS = 180


@dataclass(frozen=True)
class _Wait:
    """How waiting for the manager ended. `worked` is whether it was seen at work on the cards."""

    node: MigNode
    done: bool
    worked: bool


class NodeChange(HeldNode):
    def __init__(
        self, client: Client, node: MigNode, plan: Plan, operator: Operator, own_cards: Sequence[Card]
    ) -> None:
        self.plan, self.target = plan, from_texts(plan.cards)
        self._names = names_for(self.target)
        self._resets = reboots.resets_a_card(node, self.target)
        self.may_reboot = self._resets and operator.may_reboot
        before = node.journal.layouts_before if node.journal else node.layouts
        self.entries = dict.fromkeys(self._names, entry_for(self.target))
        if before:
            # Written with the others, so that it is mounted by the time it is needed.
            self.entries.setdefault(names_for(before)[0], entry_for(before))
        super().__init__(client, node.name, {**operator.entries, **self.entries}, own_cards)

    def is_in_place(self, node: MigNode) -> bool:
        return node.rests_on(self.target) and node.advertises(self.target)

    def hold(self) -> None:
        """Hold the node, and note how it was found."""

        def patch(raw: holds.Json) -> Patch:
            node = self._parsed(raw)
            before = None if node.layouts is None else [as_text(layout) for layout in node.layouts]
            found = Journal(self.plan.id, self.plan.product, len(self.target), before, node.config, node.state)
            taken = holds.taking(raw, holds.MIG, "its cards are being repartitioned")
            return holds.merged(taken, noting(replace(node.journal or found, plan=self.plan.id)))

        self._swap(patch)

    def finish(self) -> None:
        self._settle({APPLIED: as_annotation(Applied(self.plan.id, self.plan.cards))})

    def carry_out(self, seconds: float, *, rollback: bool) -> None:
        """On a node that is held. It is released, unless a failure leaves it unsettled."""
        try:
            self._apply(seconds, rollback)
        except FleetError:
            self.release()
            raise
        self.finish()

    def _apply(self, seconds: float, rollback: bool) -> None:
        deadline, node = time.monotonic() + seconds, self._read()
        if not self.is_under_way(node):
            self._await_manager(deadline)
            self._select(self._names, APPLYING, retried=bool(node.journal and node.journal.phase))
        wait = self._await_layout(self._names, self.target, deadline, min(deadline, time.monotonic() + _MOUNT_SECONDS))
        if wait.done:
            return
        node, journal = wait.node, wait.node.journal
        if not journal or node.config not in self._names:
            raise Conflict(f"Someone else has set {CONFIG}={node.config} on {self.name}. Plan it again.")
        cause = _what_went_wrong(node, self.target, wait.worked, seconds)
        if node.is_changing:
            self._patch(lambda now: noting(replace(now.journal or journal, stalled=True)))
            restored, sequel = False, "It may still finish. Run mig_apply again to wait for it, or to make it retry."
        elif node.state is None and not wait.worked and not journal.retried:
            self._settle(labels={CONFIG: journal.config, STATE: journal.state})
            restored, sequel = True, "The cards were not touched, and the node is as it was."
        elif rollback:
            restored, sequel = self._restore(journal, seconds, untouched=not wait.worked and not journal.retried)
        else:
            restored, sequel = False, "The cards are left as the manager left them. Run mig_apply again to retry."
        if not restored:
            sequel += f" {self.name} stays cordoned until then, or until you discard its plan."
        if node.state == FAILED and wait.worked and self._resets and not self.may_reboot:
            sequel += f" {reboots.remedy(self.name)}"
        paused = self._read().paused
        raise (Refused if node.state == FAILED else Timeout)(
            " ".join([cause, sequel, *_about_paused(self.name, paused, node.is_changing)]),
            restored=restored,
            paused_operands=list(paused),
        )

    def is_under_way(self, node: MigNode) -> bool:
        """Whether an earlier run has selected the layout, and there is nothing to do but wait."""
        journal = node.journal
        if not (journal and journal.phase == APPLYING and node.config in self._names):
            return False
        return node.state != FAILED and not (journal.stalled and node.state == PENDING)

    def _await_manager(self, deadline: float) -> None:
        """Until it runs with our ConfigMap, and has ended what it was doing."""

        def is_ready() -> bool:
            node = self._read()
            is_stuck = node.state == PENDING and bool(node.journal and node.journal.stalled)
            mounts_ours = OUR_MIG_CONFIG_MAP in read_gpu_users(self._client, self.name).manager_maps
            return mounts_ours and (is_stuck or not node.is_changing)

        if not poll(is_ready, bool, deadline - time.monotonic(), POLL_SECONDS):
            raise Timeout(
                f"No idle MIG manager with the ConfigMap {OUR_MIG_CONFIG_MAP} came up on {self.name}, so its cards "
                "were not touched. Check the pods with the label app=nvidia-mig-manager, "
                "or raise repartition_timeout (timeout in mig_apply)."
            )

    def _select(self, names: Sequence[str], phase: str, *, retried: bool) -> None:
        """The old state goes in the same patch, or it would pass for the answer to this one."""
        refuse_if_busy(self.name, read_gpu_users(self._client, self.name))

        def patch(node: MigNode) -> Patch:
            if not (node.journal and node.is_held):
                raise Conflict(f"Another run has released {self.name}. Run again when that one has ended.")
            name = next((name for name in names if name != node.config), None)
            # Without `rebooting`, the manager would reboot again.
            if not name or node.state == REBOOTING:
                return {}
            was_tried = retried or node.journal.retried
            journal = replace(node.journal, phase=phase, selected=name, retried=was_tried, stalled=False)
            return noting(journal, labels={CONFIG: name, STATE: None})

        self._patch(patch)

    def _await_layout(self, names: Sequence[str], layouts: Layouts, deadline: float, retry_until: float) -> _Wait:
        worked, pause = False, 0.5
        while True:
            # The node that reboots may be the one that serves the API.
            node = poll(self._read, bool, max(deadline - time.monotonic(), 0))
            worked = worked or node.is_changing
            done = node.config in names and node.state == SUCCESS and node.advertises(layouts)
            is_unknown_entry = node.state == FAILED and not worked and time.monotonic() + pause < retry_until
            has_failed = (node.state == FAILED and not is_unknown_entry) or (node.state == SUCCESS and node.paused)
            if done or has_failed or node.config not in names or time.monotonic() > deadline:
                return _Wait(node, done, worked)
            time.sleep(pause if is_unknown_entry else POLL_SECONDS)
            if is_unknown_entry:
                pause = min(pause * 2, 10)
                self._select(names, APPLYING, retried=False)

    def _restore(self, journal: Journal, seconds: float, *, untouched: bool) -> tuple[bool, str]:
        before = journal.layouts_before
        if before is None:
            return False, "The previous layout of each card was not known, so it was not restored. Apply again."
        node = self._read()
        is_faithful = node.layouts_under(self._known_entries.get(journal.config or "")) == before
        names = [journal.config] if journal.config and is_faithful else names_for(before)[:1]
        try:
            self._select(names, RESTORING, retried=not untouched)
        except NodeBusy:
            return False, "The previous layout was not restored, as a GPU pod runs on the node now."
        wait = self._await_layout(names, before, time.monotonic() + seconds, retry_until=0)
        if wait.done or (untouched and not wait.worked and wait.node.advertises(before)):
            self._settle()
            return True, "The previous layout is restored, and the plan is kept. Run mig_apply again to retry."
        if wait.node.is_changing:
            self._patch(lambda now: noting(replace(now.journal or journal, stalled=True)))
        found = f"{wait.node.state or 'no answer'}, with {in_words(wait.node.usable)} advertised"
        return False, f"Restoring the previous layout did not succeed either ({found}). Run mig_apply again to retry."


def _what_went_wrong(node: MigNode, target: Layouts, worked: bool, seconds: float) -> str:
    log = f"Its log has more: the pod with the label app=nvidia-mig-manager on {node.name}."
    if node.state == FAILED:
        how = "while it changed the cards" if worked else "at once, as it does while it cannot see a new entry"
        return f"The MIG manager of {node.name} failed {how}. {log}"
    if node.state == SUCCESS:
        return (
            f"The MIG manager of {node.name} reports success, but the node advertises {in_words(node.usable)} and "
            f"not {in_words(totals(target))}. Check its device plugin."
        )
    doing = f"is still {node.state}" if node.state else "has not taken up the layout"
    return f"After {seconds:g} s, the MIG manager of {node.name} {doing}. {log}"


def _about_paused(node: str, paused: Sequence[str], is_changing: bool) -> list[str]:
    if not paused:
        return []
    names = ", ".join(label.rpartition(".")[2] for label in paused)
    command = f"kubectl label node {node} --overwrite {' '.join(f'{label}=true' for label in paused)}"
    remedy = [] if is_changing else [f"To start them without a retry: {command}"]
    return [f"These operands are paused, so the node offers no GPU: {names}.", *remedy]
