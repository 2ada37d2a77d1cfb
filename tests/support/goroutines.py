"""What must hold of a profile of tests/workloads/system_stack.go, on any architecture."""

from tests.support.expect import ENOUGH
from tests.support.folded import Profile


def _expect_callers(profile: Profile, *paths: str) -> None:
    """Nearly all stacks have the paths, and those that lack them are marked."""
    lacking = profile.where(lambda stack: not stack.has_in_order("runtime.goexit", *paths))
    assert profile.samples >= ENOUGH, profile
    assert not lacking.where(lambda stack: not stack.truncated), lacking
    assert lacking.samples <= 2 + profile.samples / 50, lacking


def expect_goroutines_callers(profile: Profile) -> None:
    copying = profile.under("runtime.newstack;runtime.copystack")
    _expect_callers(copying, "runtime.morestack;runtime.newstack")
    assert copying.share("main.grow;main.recurse") > 0.9, copying
    assert not profile.where(lambda stack: stack.frames[:1] == ("runtime.morestack",))

    tracing = profile.under("runtime.systemstack;runtime.callers.func1")
    _expect_callers(tracing, "main.main;main.trace", "runtime.callers;runtime.systemstack")

    # The scheduler belongs to no goroutine; what comes before it belongs to the one that yields.
    scheduling = profile.under("runtime.mcall").under("runtime.schedule")
    assert scheduling.samples >= ENOUGH, profile
    assert not scheduling.where(lambda stack: stack.frames[0] != "runtime.mcall"), scheduling
    yielding = profile.under("runtime.mcall;runtime.gosched_m").under("runtime.goexit")
    assert yielding.under("main.main;main.yield"), profile
    assert not yielding.under("main.answer") and not yielding.under("main.grow"), yielding
