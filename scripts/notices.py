"""notices.py PREFIX WHEEL_FOLDER: adds the licence of each conda package whose code an unpacked wheel carries."""

import json
import re
import shutil
import sys
from pathlib import Path

BUILT_IN = {"cuda-cudart-static_linux-64", "cuda-nvtx-dev"}


def main(prefix: Path, wheel: Path) -> None:
    # auditwheel puts a hash into each name.
    wanted = {"lib/" + re.sub(r"-[0-9a-f]{8}\.", ".", path.name) for path in wheel.glob("tensorpane.libs/*")}
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if package["name"] in BUILT_IN or wanted.intersection(package["files"]):
            wanted.difference_update(package["files"])
            folder = wheel / "tensorpane" / "licenses" / f"{package['name']}-{package['version']}"
            folder.mkdir(parents=True)
            (folder / "SOURCE").write_text(f"Licence: {package['license']}\nBuilt by conda-forge as {record.stem}\n")
            if (texts := Path(package["extracted_package_dir"], "info", "licenses")).is_dir():
                shutil.copytree(texts, folder, dirs_exist_ok=True)
            else:  # as with FreeType
                shutil.copy(Path("/usr/share/doc", package["name"], "copyright"), folder)
    if wanted:
        sys.exit(f"no conda package has {', '.join(sorted(wanted))}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
