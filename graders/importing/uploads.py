"""Importing an uploaded file in the background."""

import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import asdict
from datetime import timedelta
from typing import IO, Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from accounts import audit
from accounts.audit import Actor
from core import jobs
from core.errors import NotFound, Refused
from core.models import Job
from core.schedule import every
from graders.importing.running import check_options, import_file
from graders.models import Agent, UploadChunk

IMPORT = "import"
_CHUNK_BYTES = 2**20


def start_import(actor: Actor, agent: Agent, kind: str, file: IO[bytes], options: Mapping[str, str]) -> Job:
    check_options(agent, kind, options)
    upload = uuid.uuid4()
    # Each chunk is a transaction of its own, so that a large file keeps no other writer waiting.
    while data := file.read(_CHUNK_BYTES):
        UploadChunk.objects.create(upload=upload, data=data)
    arguments = {"actor": asdict(actor), "agent": agent.pk, "kind": kind, "options": dict(options)}
    try:
        with transaction.atomic():
            audit.record(actor, "import.start", agent.name, kind=kind)
            return jobs.start(IMPORT, actor.name, arguments | {"upload": str(upload)}, subject=str(agent.pk))
    except Refused:
        UploadChunk.objects.filter(upload=upload).delete()
        raise


def latest_import(agent: Agent) -> Job | None:
    return jobs.latest(IMPORT, str(agent.pk))


@jobs.kind(IMPORT, long=True)
def _import(run: jobs.Run) -> dict[str, Any]:
    chunks = UploadChunk.objects.filter(upload=run.arguments["upload"])
    try:
        result = run.checkpoint or _import_chunks(
            run, list(chunks.order_by("pk").values_list("pk", flat=True))
        )
    except Refused:
        chunks.delete()
        raise
    # A worker that dies from here on leaves its successor the result, in place of the file.
    run.progress(100, 100, checkpoint=result)
    chunks.delete()
    return result


def _import_chunks(run: jobs.Run, chunk_ids: list[int]) -> dict[str, Any]:
    arguments = run.arguments
    agent = Agent.objects.filter(pk=arguments["agent"]).first()
    if agent is None:
        raise NotFound("The agent has been deleted.")
    with tempfile.TemporaryFile(dir=settings.DATA_DIR) as file:
        for pk in chunk_ids:
            file.write(UploadChunk.objects.get(pk=pk).data)
        size = file.tell() or 1
        file.seek(0)
        report = import_file(
            Actor(**arguments["actor"]),
            agent,
            arguments["kind"],
            file,
            arguments["options"],
            after_batch=lambda refused: run.progress(100 * file.tell() // size, 100),
        )
    result = asdict(report)
    # The same names as in the API's direct answer.
    result["refusedCount"] = result.pop("refused_count")
    return result


@every(600)
def forget_abandoned_uploads() -> None:
    waiting = [job.arguments["upload"] for job in Job.objects.filter(kind=IMPORT, state__in=Job.UNFINISHED)]
    old = UploadChunk.objects.filter(created_at__lt=timezone.now() - timedelta(hours=1))
    old.exclude(upload__in=waiting).delete()
