import re
from dataclasses import fields

import pytest

from anrad.agent.config import Config, read_config
from anrad.model_format.errors import AnradError
from support.commands import ROOT, refusal


def config_of(tmp_path, text):
    (tmp_path / "agent.toml").write_bytes(text.encode())
    return read_config(str(tmp_path / "agent.toml"))


def test_sizes_times_and_paths_are_read_as_people_write_them(tmp_path):
    text = '\ufefflog_size = "2 MiB"\r\nheartbeat = 30\r\nduration = "1.5h"\r\n'
    text += 'units = "web"\r\nmodel = "m"'
    config = config_of(tmp_path, text)
    assert (config.log_size, config.heartbeat, config.duration) == (2 << 20, 30, 5400)
    assert (config.units, config.model) == (["web"], str(tmp_path / "m"))


def test_the_samples_comments_are_valid_and_show_the_defaults(tmp_path):
    sample = (ROOT / "systemd/agent.toml").read_text()
    config = config_of(tmp_path, re.sub(r'(?m)^# (?=\w+ = |\[|")', "", sample))
    for name in "log_size", "log_files", "heartbeat", "recording_size":
        assert getattr(config, name) == getattr(Config(), name)
    assert config.aliases


def test_the_docs_list_every_setting():
    page = (ROOT / "docs/agent.md").read_text()
    assert [field.name for field in fields(Config) if f"`{field.name}`" not in page] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('unit = ["web"]', "unknown setting 'unit'; did you mean units"),
        ("units = [web]", r"not valid TOML.*line 1"),
        ("units = [1]", "units: should be a list of quoted names"),
        ("model = 3", "model: should be quoted"),
        ("model = {a = 1}", "model: should be quoted"),
        ('log_size = "big"', "give a size"),
        ("heartbeat = 0", "give a time"),
        ("log_files = 0", "from 2 to 1000"),
        ('[aliases]\nalerts = "a"', r"alerts stands under \[aliases\]"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    with pytest.raises(AnradError, match=f"agent.toml: .*{message}"):
        config_of(tmp_path, text)


def test_the_agent_needs_a_target(service_file):
    assert "say what to watch" in refusal("anrad-agent", "run", service_file)
