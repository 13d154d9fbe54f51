import pytest

from graphseer.search import memory


@pytest.mark.parametrize(
    ("name", "key"), [("memory.max", "anon"), ("memory/memory.limit_in_bytes", "total_rss")]
)
def test_a_container_has_its_limit_less_what_it_holds(tmp_path, monkeypatch, name, key):
    monkeypatch.setattr(memory, "CGROUP", tmp_path)
    (limit := tmp_path / name).parent.mkdir(exist_ok=True)
    limit.write_text("4000\n")
    limit.with_name("memory.stat").write_text(f"file 3000\n{key} 900\n")
    assert memory.available_memory() == 3100
