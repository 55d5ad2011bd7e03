import logging

import pytest

from config.logs import Json, Plain


@pytest.mark.parametrize("formatter", [Plain, Json])
def test_a_failure_is_logged_with_its_place_but_without_the_data_or_credentials(formatter, caplog):
    prompt, password = "the quince orchard floods", "hunter2"
    try:
        try:
            int(prompt)
        except ValueError as error:
            raise ConnectionError(f"redis://turnout:{password}@cache.example is down") from error
    except ConnectionError:
        logging.getLogger("any").exception("Failed: %s with %s", "/welcome/5ec2e7", "sk-turnout-5ec2e7")

    line = formatter().format(caplog.records[0])
    assert all(kept in line for kept in ("ValueError", "int(prompt)", "redis://***@cache.example is down"))
    assert not any(secret in line for secret in (prompt, password, "5ec2e7"))
