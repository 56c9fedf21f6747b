import subprocess
import sys
from pathlib import Path


def test_language_models_on_a_stand_in_accelerator():
    """In a process of its own, since a device cannot be unregistered."""
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        Path(__file__).with_name("on_accelerator.py"),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
