import os

import numpy as np
import pytest
from safetensors.numpy import save_file

from elkbench.common.storage import atomic


@pytest.mark.parametrize(("umask", "file_mode", "folder_mode"), [(0o002, 0o664, 0o775), (0o077, 0o600, 0o700)])
def test_written_files_follow_the_umask(tmp_path, umask, file_mode, folder_mode):
    before = os.umask(umask)
    try:
        with atomic(tmp_path / "file") as draft:
            save_file({"x": np.zeros(1)}, draft)
        with atomic(tmp_path / "folder") as draft:
            draft.mkdir()
            (draft / "inner").touch(0o600)
    finally:
        os.umask(before)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    assert modes == {"file": file_mode, "folder": folder_mode, "inner": file_mode}
