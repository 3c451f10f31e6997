"""Checks with import-linter that imports point down the floors, through public names, along declared dependencies."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
FLOORS = [
    ["gateway", "mcp", "queue", "server", "tui"],
    ["experiments", "monitors"],
    ["missions", "scenarios", "train"],
    ["a2a", "analyze", "control", "evolve", "flows", "instrument", "investigate", "setup", "simulate"],
    ["agents", "clis", "judge", "knowledge", "traces", "worlds"],
    [
        "browser",
        "calls",
        "datasets",
        "doors",
        "local",
        "promotion",
        "providers",
        "retrieval",
        "sessions",
        "transformers",
        "web",
    ],
    ["compaction", "integrations", "workspace"],
    ["production_traces"],
]


def contract(name: str, kind: str, **lists: list[str]) -> str:
    lines = [f"[importlinter:contract:{name}]", f"name = {name}", f"type = {kind}"]
    if kind == "forbidden":
        lines.append("allow_indirect_imports = true")
    return "\n".join(lines + [f"{key} =" + "".join(f"\n    {item}" for item in items) for key, items in lists.items()])


def modules(names: list[str]) -> list[str]:
    return [f"autocontext.{name}" for name in names]


def contracts(owners: dict[str, str]) -> list[str]:
    kernel = [path.stem for path in (ROOT / "kernel/autocontext").glob("[!_]*.py")]
    layers = [" | ".join(modules(floor)) for floor in FLOORS] + [" : ".join(modules(kernel))]
    found = [contract("floors", "layers", layers=layers)]
    for package, plugin in owners.items():
        declared = tomllib.loads((ROOT / "plugins" / plugin / "pyproject.toml").read_text())["project"]["dependencies"]
        others = {other: owner for other, owner in owners.items() if owner != plugin}
        barred = [f"{other}.*" if f"autoctx-{owner}" in declared else other for other, owner in others.items()]
        barred += [] if "autoctx-kernel" in declared else kernel
        found.append(
            contract(package, "forbidden", source_modules=modules([package]), forbidden_modules=modules(barred))
        )
    return found


def main() -> int:
    owners = {path.parent.name: path.parts[-4] for path in sorted(ROOT.glob("plugins/*/autocontext/*/__init__.py"))}
    if unplaced := set(owners).difference(*FLOORS):
        sys.exit(f"Give these packages a floor in {__file__}: {', '.join(unplaced)}")
    # import-linter sees a package in one folder only, so it gets the tree as an install would lay it out.
    with tempfile.TemporaryDirectory() as tree:
        for part in (ROOT / "kernel/autocontext", *ROOT.glob("plugins/*/autocontext")):
            shutil.copytree(part, Path(tree, "autocontext"), dirs_exist_ok=True)
        sections = ["[importlinter]\nroot_package = autocontext", *contracts(owners)]
        Path(tree, ".importlinter").write_text("\n\n".join(sections))
        return subprocess.run([Path(sys.executable).with_name("lint-imports"), "--no-cache"], cwd=tree).returncode


if __name__ == "__main__":
    sys.exit(main())
