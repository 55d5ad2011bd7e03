from tests.config.command import all_ended, streamed_text
from tests.support.installation import eventually


def test_the_printed_curl_line_waits_for_the_real_starter_model_and_streams_its_answer(turnout):
    server = turnout.serve("--starter")

    answer, _ = server.curl().communicate(timeout=280)

    assert len(streamed_text(answer).split()) >= 3
    server.wait_for("The starter model is ready")
    recorded = "print(*Activity.objects.values_list('client', 'model', 'outcome'))"
    eventually(lambda: turnout.python(recorded) == "('quickstart', 'starter', 'answered')")

    children = server.children()
    server.process.kill()
    eventually(lambda: all_ended(children))


def test_models_that_cannot_be_downloaded_get_plain_messages_and_the_rest_runs(turnout):
    turnout.environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(turnout.folder / "no-models")}
    server = turnout.serve("--starter")

    server.wait_for("The starter model .* could not be downloaded")
    server.wait_for("The embedding model .* could not be downloaded")

    assert "<form" in server.get(server.owner_link)
    assert '"error"' in server.curl().communicate(timeout=60)[0]
    assert "Traceback" not in server.output
    assert "Restarting" not in server.output
