from unittest import mock

from rsitax_tui.backbones.litellm_setup import rehearse_a_call


def test_the_rehearsal_of_a_call_opens_no_connection_even_with_a_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-123456")
    with (
        mock.patch("socket.getaddrinfo", side_effect=OSError) as look_up,
        mock.patch("socket.socket.connect", side_effect=OSError) as connect,
    ):
        rehearse_a_call()
    assert not look_up.called and not connect.called
