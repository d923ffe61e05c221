"""The build backend: setuptools, with our own dependencies added for a wheel, whose build runs the product."""

import tomllib
from pathlib import Path
from typing import Any

from setuptools.build_meta import *  # noqa: F403


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]
