"""Variables that people set for AbstractCode and abstract go on working."""

from wakeline.config.gateway import Gateway, given_gateway


def test_a_gateway_that_was_set_up_for_the_old_tools_is_used_until_ours_is_named(monkeypatch):
    monkeypatch.setenv("ABSTRACTGATEWAY_URL", "old.example:8080, spare.example")
    monkeypatch.setenv("ABSTRACTGATEWAY_AUTH_TOKENS", " first, second")
    monkeypatch.setenv("WAKELINE_GATEWAY_URL", " ")
    assert given_gateway(None, None) == Gateway("http://old.example:8080", "first")

    monkeypatch.setenv("WAKELINE_GATEWAY_URL", "https://new.example")
    monkeypatch.setenv("WAKELINE_GATEWAY_TOKEN", "with,comma")
    assert given_gateway(None, None) == Gateway("https://new.example", "with,comma")
