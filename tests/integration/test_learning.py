import orchestrator


def test_the_demo_learns_to_leave_the_others_coins(fork_server, tmp_path):
    final = orchestrator.run("demo", transport="memory", out=tmp_path, quiet=True).summary["final"]
    assert final["own_coin_rate"]["mean"] > 0.9
    assert final["efficiency"]["mean"] > 65
