"""Checks with import-linter that imports point down the floors, through public names, along declared dependencies."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
FLOORS = [
    ["mcp"],
    ["experiments"],
    ["missions", "scenarios"],
    ["evolve", "flows", "setup"],
    ["agents", "clis", "judge", "knowledge"],
    ["calls", "datasets", "local", "promotion", "providers", "retrieval", "sessions", "transformers", "web"],
    ["compaction", "workspace", "worlds"],
]


def contract(name: str, kind: str, **lists: list[str]) -> str:
    lines = [f"[importlinter:contract:{name}]", f"name = {name}", f"type = {kind}"]
    if kind == "forbidden":
        lines.append("allow_indirect_imports = true")
    return "\n".join(lines + [f"{key} =" + "".join(f"\n    {item}" for item in items) for key, items in lists.items()])


def modules(names: list[str]) -> list[str]:
    return [f"autocontext.{name}" for name in names]


def contracts(plugins: list[str]) -> list[str]:
    kernel = [path.stem for path in (ROOT / "kernel/autocontext").glob("[!_]*.py")]
    layers = [" | ".join(modules(floor)) for floor in FLOORS] + [" : ".join(modules(kernel))]
    found = [contract("floors", "layers", layers=layers)]
    for plugin in plugins:
        declared = tomllib.loads((ROOT / "plugins" / plugin / "pyproject.toml").read_text())["project"]["dependencies"]
        others = [other for other in plugins if other != plugin]
        barred = [f"{other}.*" if f"autoctx-{other}" in declared else other for other in others]
        found.append(contract(plugin, "forbidden", source_modules=modules([plugin]), forbidden_modules=modules(barred)))
    return found


def main() -> int:
    plugins = sorted(path.parent.name for path in ROOT.glob("plugins/*/pyproject.toml"))
    if unplaced := set(plugins).difference(*FLOORS):
        sys.exit(f"Give these plugins a floor in {__file__}: {', '.join(unplaced)}")
    # import-linter sees a package in one folder only, so it gets the tree as an install would lay it out.
    with tempfile.TemporaryDirectory() as tree:
        for part in (ROOT / "kernel/autocontext", *ROOT.glob("plugins/*/autocontext")):
            shutil.copytree(part, Path(tree, "autocontext"), dirs_exist_ok=True)
        sections = ["[importlinter]\nroot_package = autocontext", *contracts(plugins)]
        Path(tree, ".importlinter").write_text("\n\n".join(sections))
        return subprocess.run([Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=tree).returncode


if __name__ == "__main__":
    sys.exit(main())
