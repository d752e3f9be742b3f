"""What the clients do to history that convofs has not touched: the baseline for the other tests."""

from builders.history import Call, Say, Think, Turn
from protocols import Item, Request


def test_a_session_resumes_forks_and_is_deleted(client):
    reply = [Think("Multiply them."), Call("shell", "echo sum=$((6 * 7))"), Say("It is 42.")]
    original = client.start(Turn("What is six times seven?", reply))
    client.stop()
    fork = client.fork(original, Turn("And in the fork?", [Say("The same.")]))

    request = client.resume(original)
    assert request.has("user", "What is six times seven?")
    assert request.has("reasoning", "Multiply them.") != ("resends_reasoning" in client.lacks)
    assert request.has("call", "echo sum=")
    assert request.has("result", "sum=42")
    assert request.has("assistant", "It is 42.")
    assert request.unpaired() == []
    assert not request.mentions("And in the fork?")

    assert fork != original
    assert client.offers(fork)
    if "delete" in client.lacks:
        assert not client.offers("00000000-0000-4000-8000-000000000000")
    else:
        client.delete(fork)
        assert not client.offers(fork)


def test_either_half_of_a_tool_call_is_unpaired_alone():
    halves = [("result", "a"), ("call", "b"), ("call", "c"), ("result", "c")]
    request = Request([Item(kind, "", call_id) for kind, call_id in halves], {})
    assert request.unpaired() == ["b", "a"]
