"""Names users without saying who they are."""

import os
import re
from contextlib import suppress
from hashlib import sha256

from autocontext.production_traces.places import Place, home, prepared_home

SALT_FILE = "install-salt"


def hash_user_id(user_id: str, salt: str) -> str:
    if not salt:
        raise ValueError("The salt is empty. Get one from install_salt().")
    return sha256(f"{salt}{user_id}".encode(errors="surrogatepass")).hexdigest()


hash_session_id = hash_user_id


def install_salt(root: Place | None = None) -> str:
    """AUTOCONTEXT_INSTALL_SALT, or else the file's, which is made if need be."""
    if salt := os.environ.get("AUTOCONTEXT_INSTALL_SALT") or load_install_salt(root):
        return salt
    with suppress(FileExistsError):
        return initialize_install_salt(root)
    return load_install_salt(root) or ""


def load_install_salt(root: Place | None = None) -> str | None:
    try:
        salt = (path := home(root) / SALT_FILE).read_text("utf-8-sig").strip()
    except FileNotFoundError:
        return None
    if not re.fullmatch("[0-9a-f]{64}", salt):
        raise ValueError(f"{path} must hold 64 lower-case hexadecimal digits.")
    return salt


def initialize_install_salt(root: Place | None = None) -> str:
    """Raises `FileExistsError` if there is one."""
    return _write_salt(root, replace=False)


def rotate_install_salt(root: Place | None = None) -> str:
    """Hashes made before and after no longer match."""
    return _write_salt(root, replace=True)


def _write_salt(root: Place | None, *, replace: bool) -> str:
    """It appears whole, since another process may be looking for it."""
    from tempfile import TemporaryDirectory

    salt, folder = os.urandom(32).hex(), prepared_home(root)
    with TemporaryDirectory(dir=folder) as scratch:
        (draft := folder / scratch / SALT_FILE).touch(0o600)
        draft.write_text(f"{salt}\n")
        (os.replace if replace else os.link)(draft, folder / SALT_FILE)
    return salt
