"""Named settings for a provider, from a YAML file that the user chose."""

import re
from collections.abc import Mapping
from difflib import get_close_matches
from itertools import count
from pathlib import Path

import attrs

from autocontext.errors import InputError
from autocontext.files import read_yaml
from autocontext.records import Json, structure
from autocontext.redaction import protect
from autocontext.settings import Settings

MOST_BYTES = 1_000_000
MOST_VALUES = 10_000
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|([A-Za-z_]\w*)|\$)")
_SYNONYMS = {"type": "provider", "backend": "provider", "extra_kwargs": "options"}
_CEILINGS = ("max_calls", "max_cost", "concurrency")
_OTHER_SETTINGS = ("headers", "organization", "command", "persistent", *_CEILINGS)
_PRIVATE = re.compile(r"(?i)auth|key|secret|password|cookie|token$")
_ADDRESS = re.compile(r"(?i)url|host|endpoint|base$|address")
_positive = attrs.validators.optional(attrs.validators.gt(0))


@attrs.frozen
class Price:
    """US dollars a million tokens."""

    input: float = attrs.field(validator=attrs.validators.ge(0))
    output: float = attrs.field(validator=attrs.validators.ge(0))


@attrs.frozen
class Preset:
    provider: str = ""
    model: str = ""
    base_url: str = ""
    api_key: str = attrs.field(default="", repr=False)
    timeout: float | None = attrs.field(default=None, validator=_positive)
    max_retries: int | None = attrs.field(default=None, validator=attrs.validators.optional(attrs.validators.ge(0)))
    max_tokens: int | None = attrs.field(default=None, validator=_positive)
    temperature: float | None = None
    effort: str = ""
    price: Price | None = None
    options: Json = attrs.field(factory=dict, repr=False, hash=False)
    """Whatever else it says, for its backend."""

    @classmethod
    def of(cls, given: Mapping[str, object], source: str) -> Preset:
        named = {_field(key, source): value for key, value in given.items() if value not in (None, "")}
        known = {key: named.pop(key) for key in attrs.fields_dict(cls) if key in named}
        if not isinstance(known.get("price", {}), dict):
            raise InputError(f"{source}: a price looks like {{input: 0.5, output: 2}}.")
        try:
            preset = structure(known, cls)
        except ValueError as error:
            # The message would repeat the value.
            raise InputError(f"{source}: {'api_key must be text' if 'api_key' in str(error) else error}.") from None
        protect(preset.api_key)
        options = named | preset.options
        if not isinstance(headers := options.get("headers", {}), dict):
            raise InputError(f"{source}: headers must map each name to its value.")
        for name, value in headers.items():
            if _PRIVATE.search(name):
                protect(str(value).rpartition(" ")[2])
        return attrs.evolve(preset, model="" if preset.model == "default" else preset.model, options=options)

    def updated(self, wish: Preset) -> Preset:
        """With what `wish` sets. An address and a key belong together, so if this has either, both stay."""
        fixed = {"provider", *(("base_url", "api_key") if self.base_url or self.api_key else ())}
        given = {key: value for key, value in attrs.asdict(wish, recurse=False).items() if value not in (None, "", {})}
        return attrs.evolve(self, **{key: value for key, value in given.items() if key not in fixed})


def _field(key: str, source: str) -> str:
    """Whatever is no setting goes into each request's body, where a misspelt key, address or ceiling must not."""
    names = {name: name for name in (*attrs.fields_dict(Preset), *_OTHER_SETTINGS)} | _SYNONYMS
    spellings = {name.replace("_", ""): meant for name, meant in names.items()}
    if (letters := re.sub(r"[\W_]", "", key).lower()) in spellings and spellings[letters] not in _CEILINGS:
        return spellings[letters]
    if key in _CEILINGS:
        raise InputError(f"{source}: {key} belongs to a command or a client, not to one provider.")
    near = get_close_matches(letters, spellings, 1, cutoff=0.8)
    if near or _PRIVATE.search(key) or _ADDRESS.search(key):
        meant = spellings[near[0]] if near else "base_url" if _ADDRESS.search(key) else "api_key"
        raise InputError(f"{source}: there is no setting {key}. Use {meant}, or to send it as it is, extra_kwargs.")
    return key


@attrs.frozen
class Presets:
    path: Path
    default: str
    entries: Mapping[str, object]
    _environ: Mapping[str, str]

    @classmethod
    def load(cls, settings: Settings) -> Presets:
        """Never from the project unasked: a stranger's preset could send `${A_KEY}` anywhere."""
        path = settings.path("PRESETS", project_key="", default=settings.config_folder / "presets.yaml")
        found = _read(path) if settings.get("PRESETS") or path.exists() else {}
        entries = found.get("provider_presets") or {}
        if not isinstance(entries, dict):
            raise InputError(f"{path}: provider_presets must map each name to its settings.")
        named = {str(name).lower(): entry for name, entry in entries.items()}
        return cls(path, str(found.get("provider_name") or ""), named, settings.environ)

    def get(self, name: str) -> Preset | None:
        """Only the preset that is used needs its variables set."""
        if name not in self.entries:
            return None
        source, values = f"{self.path}, preset {name}", count()

        def variable(match: re.Match[str]) -> str:
            if not (wanted := match[1] or match[2]):
                return "$"
            if not self._environ.get(wanted):
                raise InputError(f"{source}: the variable {wanted} is not set.")
            return self._environ[wanted].strip()

        def expanded(value: object) -> object:
            if next(values) > MOST_VALUES:
                raise InputError(f"{source} has more than {MOST_VALUES:,} values.")
            if isinstance(value, dict):
                return {str(key): expanded(part) for key, part in value.items()}
            if isinstance(value, list):
                return list(map(expanded, value))
            return _VARIABLE.sub(variable, value) if isinstance(value, str) else value

        try:
            entry = expanded(self.entries[name])
        except RecursionError as error:
            raise InputError(f"{source} contains itself.") from error
        preset = Preset.of(entry if isinstance(entry, dict) else {}, source)
        if not preset.provider:
            raise InputError(f"{source} needs a `provider`.")
        return preset


def _read(path: Path) -> Json:
    found = read_yaml(path, MOST_BYTES) or {}
    if not isinstance(found, dict) or (found and not found.keys() & {"provider_presets", "provider_name"}):
        raise InputError(f"{path} must have its presets under `provider_presets:`.")
    return found
