"""Reads /metrics, and runs Prometheus's own checks."""
import json
import re
import shutil
import subprocess

import pytest

from .waiting import TIMEOUT

LABEL = re.compile(r'(\w+)=("(?:[^"\\]|\\.)*")')


class Metrics:
    """One scrape. A series that occurs twice fails it, as it would in Prometheus."""

    def __init__(self, daemon):
        code, self.text = daemon.get("/metrics")
        assert code == 200
        self.names = set(re.findall(r"^# TYPE stoker_(\w+)", self.text, re.M))
        self.values = {}
        for name, labels, value in re.findall(r"^stoker_(\w+)(\{.*\})? (\S+)$", self.text, re.M):
            series = name, frozenset((label, json.loads(text)) for label, text in LABEL.findall(labels))
            assert series not in self.values
            self.values[series] = float(value)

    def __call__(self, name, **labels):
        [value] = (value for (each, has), value in self.values.items() if each == name and has >= labels.items())
        return value

    def by(self, label, name):
        return {dict(labels)[label]: value for (each, labels), value in self.values.items() if each == name}


def promtool(*arguments, text=None):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stdout + result.stderr
