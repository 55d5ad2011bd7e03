from django.contrib.sessions.backends.db import SessionStore

from accounts import reset_mail
from core import jobs
from core.schedule import every


@jobs.kind(reset_mail.JOB)
def mail_reset_link(run: jobs.Run) -> None:
    reset_mail.send(run.arguments["email"])


@every(3600)
def forget_expired_sessions() -> None:
    SessionStore.clear_expired()
