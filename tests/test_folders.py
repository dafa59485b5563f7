import pytest

from bldage_map.folders import write_whole


def test_a_file_changes_only_once_its_draft_is_whole(tmp_path):
    path = tmp_path / "status.json"
    path.write_text("old")
    with write_whole(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    def fail_halfway():
        with write_whole(path) as draft:
            draft.write_text("ne")
            raise OSError("disk full")

    path = tmp_path / "status.json"
    path.write_text("old")
    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]
