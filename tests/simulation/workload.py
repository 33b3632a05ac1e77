"""One seeded run: a mixed workload, under faults and interruptions chosen at random."""

import random
from contextlib import suppress
from functools import partial

from tests.simulation import judge
from tests.simulation.actors import Actors
from tests.simulation.catalog import (
    CHANNELS,
    DAY,
    HOUR,
    MINUTE,
    OTHER_CHANNELS,
    PARTNER,
    REMOVABLE,
    STEPS,
    TENANTS,
    TYPES,
)
from tests.simulation.faults import FAULTS
from tests.simulation.log import NEVER
from tests.simulation.stage import Director, Stage

_ZONES = ("UTC", "America/New_York", "Asia/Kolkata", "Australia/Sydney")
_QUIET_HOURS = (None, None, None, ("22:00", "07:00"), ("12:10", "12:40"), ("07:30", "08:30"))
_TOPICS = ("news", "deals")
_BAD_ANSWERS = {"transient": 10, "unknown": 5, "rejected": 3, "misconfigured": 1, "permanent": 0.5}
_ACTIVE_PEOPLE = 10
_MARKED_TYPES = [name for name in TYPES if name not in ("shipment", "hourly", "birthday", *STEPS)]


def simulate(seed, notifications, **options):
    """Returns the judge's verdict."""
    with Stage(seed, status_events=seed % 3 == 0, is_busy=seed % 4 != 1, **options) as stage:
        workload = Workload(stage)
        stage.director = stage.outbox.faults = workload
        while len(workload.actors.notes) < notifications:
            workload.act()
            if random.random() < 0.6:
                stage.advance(random.choices([0, 1, 20, 3 * MINUTE, HOUR], [30, 30, 25, 14, 1])[0])
        stage.advance(DAY)
        workload.calm_down()
        stage.advance(4 * DAY)
        return judge.judge(stage, workload.actors)


class Workload(Director):
    """Each seed has its own weather, since faults that are always frequent hide those that need a calm stretch."""

    def __init__(self, stage):
        self.stage, self.actors = stage, Actors(stage)
        stage.ttl_lag = random.choice([0, 2 * DAY])
        self.fault_rate = random.choice([0.01, 0.04, 0.1])
        self.commonest_fault = random.choice(["lost_reply", random.choice(list(FAULTS))])
        self.interruption_rate = random.choice([0.01, 0.03])
        self.bad_answer_rate = random.choice([0, 0.05, 0.15, 0.4])
        """At 0 no provider is ever down, so any wait for one comes from another party's trouble."""
        self.favourites = [*_MARKED_TYPES, *random.sample(_MARKED_TYPES, 2) * 5]
        self.redrives = random.random() < 0.5
        self.outages = {}
        self.troubles = {}
        """By an address or a sender: the answer that it gets, from which provider, and until when."""
        self.tenants = random.choice([[None], [None, *TENANTS], [None, *TENANTS], [*TENANTS]])
        self.deletes_tenants = random.random() < 0.7
        self.actors.add_tenants()
        self.active = []
        for _ in range(_ACTIVE_PEOPLE):
            self.join()

    def calm_down(self):
        self.fault_rate = self.interruption_rate = self.bad_answer_rate = 0

    # ---- Faults

    def fault_for(self, call):
        if random.random() < self.fault_rate:
            names = [name for name, (_, can_befall) in FAULTS.items() if can_befall(call)]
            return random.choices(names, [8 if name == self.commonest_fault else 1 for name in names])[0]
        return None

    def next_answer(self, channel, provider, to, sender):
        until = max(self.outages.get((channel, provider), 0), self.outages.get((channel, None), 0))
        if self.stage.now < until:
            return "transient", None
        answer, only_from, until = self.troubles.get(to) or self.troubles.get(sender) or ("ok", None, 0)
        if self.stage.now < until and only_from in (None, provider):
            return answer, None
        if random.random() < self.bad_answer_rate:
            return random.choices(list(_BAD_ANSWERS), _BAD_ANSWERS.values())[0], random.choice([None, None, None, 1200])
        return "ok", None

    def interrupt(self, likelihood=1):
        depth = len(self.stage.stack)
        if depth > 2 or random.random() >= self.interruption_rate * likelihood:
            return
        may_stall = depth == 1 and not self.stage.invocation.has_stalled
        interruption = random.choice([self.twin, self.others, self.meddle, self.meddle, *[self.stall] * may_stall])
        self.stage.injected[interruption.__name__] += 1
        try:
            interruption()
        except Exception as error:  # the handler that was interrupted would swallow it
            self.stage.crashes.append(error)

    def twin(self):
        """A second sender with the same messages, an overlapping scheduler run, or a client's hasty retry."""
        with suppress(Exception):  # the stage has noted any that matters
            self.stage.invoke(self.stage.invocation.function, self.stage.invocation.event)

    def others(self):
        self.stage.settle()

    def stall(self):
        """A sender outlasts its lease and its messages' visibility. Other functions keep within their timeouts."""
        is_sender = self.stage.invocation.function.startswith("sender")
        self.stage.stall(random.choice([5, 95, 130, 200] if is_sender else [1, 5, 25]))

    def meddle(self):
        """Acts on the very person whose work is in hand."""
        event = str(self.stage.invocation.event)
        concerned = [p for p in self.active if p.id in event or (p.partition and p.partition in event)]
        person = random.choice(concerned or self.active)
        actions = {self.cancel: 6, self.switch: 3, self.notify_again: 5, self.receipt: 6, self.read: 1, self.erase: 0.5}
        actions |= {self.resend: 2, self.unsubscribe: 1, self.leave: 0.5, self.take_device: 0.5, self.update: 1}
        actions |= {self.pay: 2, self.change_address: 0.7, self.delete_tenant: 0.3, self.change_schedule: 0.15}
        actions |= {self.cancel_all: 1, self.mute: 0.5}
        random.choices(list(actions), actions.values())[0](person)

    # ---- What people do

    def act(self):
        actions = {
            **{self.notify: 40, self.notify_again: 10, self.burst: 5, self.broadcast: 3, self.repeat: 3},
            **{self.cancel: 7, self.switch: 1, self.switch_back_on: 25, self.read: 3, self.erase: 1, self.join: 1},
            **{self.receipt: 12, self.outage: 1, self.operate: 3, self.opt_out_just_too_late_for_intake: 3},
            **{self.resend: 5, self.unsubscribe: 3, self.leave: 0.5, self.take_device: 1, self.update: 6},
            **{self.trouble: 2, self.move: 3, self.push_catalog: 1, self.change_address: 1.5},
            **{self.notify_by_bus: 5, self.send_invoice: 6, self.start_trial: 3, self.pay: 3},
            **{self.schedule: 2.5, self.change_schedule: 0.6, self.delete_tenant: 0.4},
            **{self.cancel_all: 3, self.mute: 2},
        }
        if random.random() < 0.2:
            self.actors.add_tenants()
        random.choices(list(actions), actions.values())[0](random.choice(self.active))

    def join(self, _=None):
        topics, devices = random.sample(_TOPICS, random.randrange(3)), random.choice([0, 1, 1, 1, 2, 2, 3])
        habits = random.choice(_ZONES), random.choice(_QUIET_HOURS), random.random() < 0.9, devices, topics
        host = random.choice(self.active).home.people[0] if self.active and random.random() < 0.35 else None
        person = self.actors.visit(host) if host and random.random() < 0.5 else self.actors.join(*habits, host)
        self.active = [*self.active, person][-_ACTIVE_PEOPLE:]

    def erase(self, person):
        self.actors.erase(person)
        self.join()

    def notify(self, person, type=None):
        type = type or random.choice(self.favourites)
        options = self._options(type)
        options |= random.choices([{}, {"padding": 3000}, {"tries": 1}], [8, 1, 2])[0]
        is_timed_otherwise = TYPES[type]["category"] == "security" or "then" in TYPES[type]
        if not options and not is_timed_otherwise and not self.stage.stack and random.random() < 0.1:
            options["local_hours"] = random.choice([12, 14])
        note = self.actors.notify(type, person, tenant=random.choice(self.tenants), **options)
        if type == "reminder" and note.id and random.random() < 0.5:
            self.actors.submit(note, f"another key for {note.mark}")

    def notify_again(self, person):
        """Another member for a digest, a newer one of a sequence, or one more against a limit."""
        note = self._recent_note(person)
        self.notify(person, note.type if note and note.type in _MARKED_TYPES else None)

    def notify_by_bus(self, person):
        type, times = random.choice(self.favourites), random.choice([1, 1, 2])
        self.actors.notify_by_bus(type, person, times, tenant=random.choice(self.tenants), **self._options(type))

    def send_invoice(self, person):
        """An email with a file, copies or both. The copies often go to people who have their own preferences."""
        type = random.choice(["invoice", "receipt", "invite", "notice", "trial", "comment"])
        options = self._timing() | {"file": random.choice([None, "inline", "inline", "upload"])}
        if type != "comment":
            choosy = [each for each in self.actors.people if each.bans] or self.active
            addresses = [random.choice(random.choice(some).addresses["email"]) for some in (self.active, choosy)]
            options |= {
                field: [to] for field, to in zip(("cc", "bcc"), addresses, strict=True) if random.random() < 0.6
            }
        self.actors.notify(type, person, random.choice([1, 100, 100]), tenant=random.choice(self.tenants), **options)

    def start_trial(self, person):
        self.notify(person, "trial")

    def pay(self, person):
        """Often for a trial that has just begun, and sometimes for another tenant or entity than that one's."""
        trials = [note for note in self.actors.notes.values() if note.steps and note.audience]
        trial = random.choice([note for note in trials if person in note.audience][-2:] or trials[-3:] or [None])
        if trial and random.random() < 0.8:
            person = person if person in trial.audience else random.choice(trial.audience)
            self.actors.pay(person, trial.body.get("tenant"), trial.body.get("entity_id"))
        else:
            self.actors.pay(person, random.choice(self.tenants), random.choice([None, 0]))

    def schedule(self, person):
        to = {"topic": random.choice(_TOPICS)} if person.is_guest or random.random() < 0.3 else {"person": person}
        self.actors.schedule(**to, hours=random.choice([0, 1, 3]), tenant=random.choice(self.tenants))

    def change_schedule(self, _):
        """Only one request at a time is under way for a schedule, so that the order of its changes is known."""
        schedules = self.actors.schedules
        if not schedules:
            return
        schedule = random.choice(schedules[-3:])
        tenant = self.actors.tenants.get(schedule.body["tenant"])
        if self.stage.stack or (tenant and self.actors.deleted_tenants) or random.random() < 0.4:
            self.actors.withdraw(schedule)
        elif random.random() < 0.5:
            self.actors.withdraw(schedule, pauses=True)
        else:
            schedules.remove(schedule)
            self.actors.put_again(schedule)
            schedules.append(schedule)

    def delete_tenant(self, _):
        if self.deletes_tenants and any(self.tenants):
            self.actors.delete_tenant(random.choice(list(TENANTS)))

    def change_address(self, person):
        self.actors.change_address(person, random.choice(["email", "sms"]))

    def burst(self, person):
        type = random.choice(self.favourites)
        people = random.choice([[person], self.active])
        self.actors.notify_in_batch([(type, random.choice(people)) for _ in range(random.randint(2, 12))], self.tenants)

    def broadcast(self, person):
        type = random.choice(["sale", "offer", "comment", "invite", "alert", "trial", "invoice", "relay"])
        options = self._timing() | random.choice([{}, {"spread": "5m"}, {"exclude": [person.id]}])
        options |= {"file": random.choice(["inline", "upload"])} if type == "invoice" else {}
        self.actors.broadcast(type, random.choice(_TOPICS), tenant=random.choice(self.tenants), **options)

    def repeat(self, person):
        note = self._recent_note(person)
        if note and not (note.is_broadcast or note.first or note.has_lost_its_tenant):
            answer = self.actors.submit(note, note.mark)
            if answer and answer["id"] != note.id:
                self.actors.surprises.append(f"A repeat of {note.mark} got another id.")

    def update(self, person):
        """Often for the last update's person, so that it repeats that one, follows it or comes after its cancel."""
        last = self.actors.updates[-1] if self.actors.updates else None
        if last and random.random() < 0.15:
            self.actors.cancel_update(last)
        person = last.person if last and random.random() < 0.8 else person
        self.actors.update(person, random.choice(["shipped", "shipped", "delivered"]))

    def resend(self, person):
        """Often one that a provider has just refused."""
        sends = [send for send in self.stage.sends[-40:] if send.person == person.id and send.marks]
        send = random.choice([send for send in sends if not send.was_taken] or sends or [None])
        note = (
            self.actors.notes[random.choice(send.marks)]
            if send and random.random() < 0.7
            else self._recent_note(person)
        )
        if not (note and note.id):
            return
        channel = random.choice(note.channels)
        if not note.is_broadcast:
            self.actors.resend(note, person, channel)
        elif send and send.marks == (note.mark,) and "digest" not in TYPES[note.type]:
            self.actors.resend(note, person, channel, send.reference.partition("-")[0])

    def cancel(self, person):
        """Often one that a provider has just seen: it may be in a sender's hands, failed, or about to bounce."""
        marks = [mark for send in self.stage.sends[-20:] if send.person == person.id for mark in send.marks]
        seen = self.actors.notes[random.choice(marks[-3:])] if marks else None
        if (note := random.choice([seen, self._recent_note(person)])) and note.id:
            self.actors.cancel(note)

    def cancel_all(self, person):
        """Often of a type that a provider has just seen."""
        seen = [send.type for send in self.stage.sends[-20:] if send.person == person.id and send.marks]
        note = self._recent_note(person)
        if not person.is_guest and (type := random.choice([*seen, note and note.type])):
            self.actors.cancel_all(person, type, random.choice([None, *self.tenants]))

    def mute(self, person):
        self.actors.mute(person, random.choice([(), ("1",), ("0", "news"), ("deals",)]))

    def read(self, person):
        note = self._recent_note(person, random.choice(["page", "trial"]))
        if not person.is_guest and note and not note.is_broadcast:
            self.actors.read(note)

    def switch(self, person):
        choices = [("do_not_contact",), ("opted_out",), ("opted_out", None, "activity")]
        choices += [("opted_out", channel) for channel in random.sample(CHANNELS, 3)] + [("opted_out", "email")]
        choice = random.choice(choices)
        tenant = random.choice([None, *self.tenants]) if choice[0] == "opted_out" else None
        self.actors.switch(person, *choice, tenant=tenant)

    def opt_out_just_too_late_for_intake(self, person):
        self.notify(person)
        self.switch(person)

    def switch_back_on(self, person):
        for ban in [ban for ban in person.bans if ban.reason in ("opted_out", "do_not_contact") and not ban.topic]:
            if ban.until == NEVER and (not ban.is_shared or random.random() < 0.1):
                self.actors.switch(person, ban.reason, ban.channel, ban.category, ban.tenant)

    def unsubscribe(self, person):
        own = (s for s in self.stage.sends if s.person == person.id)
        if sends := [send for send in own if send.was_taken and send.unsubscribe_url]:
            self.actors.unsubscribe(person, random.choice(sends))

    def leave(self, person):
        if person.topics:
            self.actors.leave(person, random.choice(person.topics))

    def take_device(self, person):
        if len(person.addresses["push"]) < 4:
            self.actors.take_device(person, random.choice(self.active))

    def move(self, person):
        changes = [{"zone": random.choice(_ZONES)}, {"quiet_hours": random.choice(_QUIET_HOURS)}]
        self.actors.move(person, **random.choice(changes))

    def push_catalog(self, person):
        """While something waits that the push may reword or remove."""
        will_remove = self.stage.edition % 3 == 1
        for type in ("receipt", *(REMOVABLE if will_remove else [random.choice([*REMOVABLE, "comment"])])):
            self.actors.notify(type, person, delay=45, tenant=random.choice(self.tenants))
        self.actors.push_catalog()

    def receipt(self, person):
        """For any recent email, so that receipts come early, twice and out of order."""
        emails = [send for send in self.stage.sends[-60:] if send.person == person.id and send.channel == "email"]
        emails = [send for send in emails if send.was_taken]
        if emails:
            news = random.choices(["Send", "Delivery", "Transient", "Permanent", "Reply"], [4, 8, 5, 1, 5])[0]
            send = random.choice([emails[-1], random.choice(emails)])
            self.actors.receipt(send, news, copy=random.choice([None, *send.copies]))

    def trouble(self, person):
        """Has providers turn away one recipient or one sender, with enough messages to open a breaker."""
        until, channel = self.stage.now + random.choice([5, 20]) * MINUTE, random.choice(["email", "sms", None])
        if channel:
            only_from = random.choice([None, "main"]) if channel == "email" else None
            self.troubles[person.addresses[channel][0]] = random.choice(["declined", "deferred"]), only_from, until
            self.actors.notify_in_batch([("receipt" if channel == "email" else "reminder", person)] * 6)
        elif tenant := random.choice(self.tenants):
            self.troubles[TENANTS[tenant]] = "sender_refused", None, until
            self.actors.notify_in_batch([("receipt", random.choice(self.active)) for _ in range(6)], [tenant])
        else:
            self.troubles[PARTNER] = "sender_refused", None, until
            self.actors.notify_in_batch([("invoice", random.choice(self.active)) for _ in range(6)])
        self.stage.injected["trouble"] += 1

    def outage(self, _):
        if not self.bad_answer_rate:
            return
        other = random.choice(OTHER_CHANNELS)
        scope = random.choice([("email", "main"), ("email", None), ("sms", None), ("push", None), (other, None)])
        self.outages[scope] = self.stage.now + random.choice([1, 5, 20]) * MINUTE
        self.stage.injected["outage"] += 1

    def operate(self, _):
        discard = partial(self.actors.discard, random.choice(sorted(TYPES)))
        random.choice([self.actors.replay, self.actors.replay, discard, *[self.actors.redrive] * self.redrives])()

    def _options(self, type):
        options = self._timing()
        if type == "order" or (type == "trial" and random.random() < 0.5):
            options["entity_id"] = random.randrange(2)
        if TYPES[type]["channels"] == OTHER_CHANNELS:
            options["channels"] = random.sample(OTHER_CHANNELS, 2)
        return options

    def _timing(self):
        return random.choices([{}, {"delay": 45}, {"delay": 20 * MINUTE}, {"life": 100}], [12, 1, 1, 1])[0]

    def _recent_note(self, person, type=None):
        notes = [n for n in self.actors.notes.values() if n.id and person in n.audience and type in (None, n.type)]
        return random.choice(notes[-random.choice([1, 4, 12]) :]) if notes else None
