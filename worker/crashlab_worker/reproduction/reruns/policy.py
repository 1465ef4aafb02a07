"""The interface of a rerun policy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from crashlab_worker.reproduction.state import Reproduction
from crashlab_worker.trials.executor import TrialExecutor


@dataclass(frozen=True)
class RerunContext:
    """The inputs of a policy other than the reproduction."""

    executor: TrialExecutor
    # Whether to run the memory checker even if the report shows no memory fault.
    always_check_memory: bool = False
    # The policies listed before the current one. A policy that restarts with a new trial applies them to it.
    earlier_policies: tuple[RerunPolicy, ...] = ()


@dataclass(frozen=True, kw_only=True)
class RerunPolicy:
    """A condition and the rerun that it triggers. To add one, write a module with a `POLICY` and list it in
    `registry`.
    """

    # A noun phrase that completes "... could not be tried", such as "the memory checker".
    subject: str
    # Whether the deciding trial requires this rerun. It must not run a trial.
    applies: Callable[[Reproduction, RerunContext], bool]
    # Runs the trials, and yields the updated reproduction after each. If it raises, the last one yielded is kept.
    run: Callable[[Reproduction, RerunContext], Iterator[Reproduction]]
    # Whether a pass is inconclusive until this policy's rerun has completed.
    is_required: bool = True
    # Whether this policy is skipped once an earlier policy in the same list has replaced the deciding trial.
    needs_original_trial: bool = False
