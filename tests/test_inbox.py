"""What one process asks of a flow's run that another holds."""

import json

from wakeline.ledger import inbox


def test_requests_arrive_in_order_and_in_the_form_that_other_releases_read(tmp_path):
    emit = inbox.EmitEvent({"name": "go"}, ("evt:global:global:go", "go"))
    pause_file = inbox.send(tmp_path, "2", inbox.SteerRun("pause"))
    emit_file = inbox.send(tmp_path, "1", emit)

    assert [waiting.request for waiting in inbox.pending(tmp_path)] == [emit, inbox.SteerRun("pause")]
    assert json.loads(pause_file.read_text()) == {"do": "pause"}
    assert json.loads(emit_file.read_text()) == {"do": "emit", "event": {"name": "go"}, "keys": list(emit.keys)}


def test_a_request_from_a_newer_release_can_be_discarded_and_a_stray_file_is_left_alone(tmp_path):
    (tmp_path / "inbox").mkdir()
    (tmp_path / "inbox/1.json").write_text('{"do": "hibernate"}')
    (tmp_path / "inbox/2.json").write_text("not JSON")

    assert inbox.pending(tmp_path) == [inbox.PendingRequest(tmp_path / "inbox/1.json", None)]
