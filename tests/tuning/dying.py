"""`turnout`, killed in the middle of writing: just after it has saved its twentieth configuration version."""

import os
import signal
from itertools import count

from django.db.models.signals import post_save

from config.cli import main

saved = count(1)


def die(sender, created, **_):
    if created and sender.__name__ == "ConfigVersion" and next(saved) == 20:
        os.kill(os.getpid(), signal.SIGKILL)


post_save.connect(die)
main()
