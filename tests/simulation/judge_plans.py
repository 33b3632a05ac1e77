"""Did steps and schedules run when they should, and only then? Worked out with none of the service's code.

Each step and each occurrence is a note in the log, so every other check holds for it too.
"""

from itertools import zip_longest

from tests.simulation.catalog import HOUR, MINUTE

_PATIENCE = HOUR
"""A schedule that is withdrawn this soon after an occurrence's time may not have run it yet."""


def no_step_after_its_stop(evidence):
    """Nor is one sent whose condition is false, or that a read has spared. A resend is free of both."""
    for send in (send for send in evidence.sends if not send.is_resend):
        for step in (note for note in evidence.notes_in(send) if note.first):
            stops = evidence.stops_of(step, evidence.people[send.person])
            started = _started(evidence, step, send)
            if any(started < stop.asked and stop.stored < send.by.step for stop in stops):
                yield f"{step.mark} was sent after its stop: {send}"
            if fails_its_condition(step):
                yield f"{step.mark} was sent though its condition is false: {send}"
            if step.type == "nudge" and step.first.read < send.by.step:
                yield f"{step.mark} was sent though its first was read: {send}"


def _started(evidence, step, send):
    """Returns a step of the run by which the series had begun. A subscriber's begins only when fan-out reaches them."""
    if not step.is_broadcast:
        return step.stored
    firsts = (each.step for each in evidence.sends if each.person == send.person and step.first.mark in each.marks)
    return min(firsts, default=send.step)


def fails_its_condition(step):
    return step.type == "nudge" and step.body["data"]["post"] != 1


def occurrences_keep_to_their_schedule(evidence):
    yield from (f"No schedule has this occurrence: {send}" for send in evidence.unasked)
    for send in evidence.sends:
        for note in (note for note in evidence.notes_in(send) if note.schedule):
            earliest = min(_times(note, evidence.people[send.person]))
            if send.at < earliest - 1:
                yield f"{note.mark} was sent before its time on the user's clock: {send}"
            if note.schedule.withdrawal[1] < earliest - 1:
                yield f"{note.mark} was sent after its schedule was withdrawn: {send}"


def is_owed(note, person):
    """Whether an occurrence had to be made. Someone who flies east over its time may miss it."""
    local_time = note.schedule.local_time
    if local_time and any(clock.instant_of(local_time) < clock.stored_at + MINUTE for clock in person.clocks):
        return False
    return not note.has_lost_its_tenant and max(_times(note, person)) + _PATIENCE < note.schedule.withdrawal[0]


def fell_in_downtime(note, stage):
    """After downtime, an hourly occurrence gives way to the next. Here that is an hour in which 45 runs died."""
    deaths = [at for at in stage.scheduler_deaths if note.due_at <= at < note.due_at + HOUR]
    return note.type == "hourly" and len(deaths) >= 45


def _times(note, person):
    """Returns the instants at which it may fall due: one for each zone that the person had not left by then."""
    if not (local_time := note.schedule.local_time):
        return [note.due_at]
    times = ((clock.instant_of(local_time), then) for clock, then in zip_longest(person.clocks, person.clocks[1:]))
    return [at for at, then in times if not (then and then.stored_at < at - 1)]


CHECKS = (no_step_after_its_stop, occurrences_keep_to_their_schedule)
