"""The options that every door's command has."""

import os
from pathlib import Path

import click

workdir_option = click.option(
    "--workdir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    expose_value=False,
    callback=lambda _, __, folder: os.chdir(folder or "."),
    help="The project's folder, if it is not this one.",
)
tools_option = click.option(
    "--tools",
    default="",
    metavar="NAMES",
    callback=lambda _, __, names: names.replace(",", " ").split(),
    help="Only these families, commands or tools, such as solve,runs.",
)
