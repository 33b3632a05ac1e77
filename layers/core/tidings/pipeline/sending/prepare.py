"""Makes the last check before an attempt, renders what passes it, and keeps its words."""

from tidings import clock
from tidings.pipeline.chains import tracking, transcripts
from tidings.pipeline.chains.case import data_of
from tidings.pipeline.chains.content import Items, compose
from tidings.pipeline.chains.screen import screen
from tidings.pipeline.sending import closing, copies
from tidings.pipeline.sending.job import Job
from tidings.pipeline.sending.steps import run_step
from tidings.pipeline.service import Service
from tidings.rules import lifecycle
from tidings.rules.errors import Invalid
from tidings.rules.vocabulary import Reason, Status


def is_ready(job: Job) -> bool:
    """Returns True if the rules let the delivery go, having rendered it. Otherwise it stores why not."""
    chain, case = job.chain, job.case
    case.find_tenant(job.found)
    case.data = data_of(chain, job.found)
    if screen(case, clock.now(), only=job.channel):
        try:
            if items := _items(job):
                job.content = tracking.add(case, compose(case, items, job.service.vault.signing_key))
                job.copies = copies.choose(case)
                return True
            close_digest(job)
            lifecycle.end(chain, Status.SUPPRESSED, Reason.NOT_NEEDED, clock.now())
        except Invalid as invalid:
            close_digest(job)
            fail_to_render(job, invalid)
    job.save_case()
    return False


def pack(job: Job) -> bool:
    """Makes the transcript of what was rendered. It leaves the chain as it is, since the job may not go after all."""
    is_digest = bool(job.contents and job.contents.items and job.contents.items.total > 1)
    job.transcript = transcripts.pack(job.case, job.content, is_digest, job.found[job.chain.key])
    return True


def keep_words(service: Service, jobs: list[Job]) -> list[Job]:
    """Keeps the words of each message before it is claimed, so that none can leave without them."""
    for job in jobs:
        if job.transcript:
            job.chain.current.transcript = job.transcript.in_chain
    service.table.put_all(record for job in jobs if job.transcript for record in job.transcript.apart)
    return run_step(close_digest, jobs)


def fail_to_render(job: Job, invalid: Invalid) -> None:
    job.chain.current.error = invalid.message
    lifecycle.end_delivery(job.chain, Status.FAILED, Reason.RENDER_ERROR, clock.now())


def close_digest(job: Job) -> bool:
    """Has a digest take the items that were gathered for it. Any other chain is left as it is. Raises Conflict."""
    if job.contents:
        job.to_enqueue += filter(None, [closing.close(job.service, job.chain, job.contents)])
        closing.take_members(job.case, job.contents)
    return True


def _items(job: Job) -> Items | None:
    """Returns the data to render, or None for a digest that has no items left."""
    if job.chain.collection:
        job.contents = closing.gather(job.case)
        job.chain.subject.catalog = job.contents.catalog
        return job.contents.items
    if job.case.data is None:
        raise Invalid("data_gone", "Its data has passed its retention.")
    return Items.of(job.case.data)
