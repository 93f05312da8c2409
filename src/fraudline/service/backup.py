"""A consistent copy of a state folder, made while it is in use."""

import tempfile
from contextlib import closing
from pathlib import Path

from fraudline.errors import InputError
from fraudline.service.journal.opening import open_journal
from fraudline.service.models import tokenised_columns
from fraudline.service.snapshots import Snapshots, sync


def back_up(folder: Path, target: Path) -> list[str]:
    """Make `target` a state folder that `serve` can start from. It appears whole or not at all.

    Returns the columns for which serving it needs the tokenising secret.
    """
    if target.exists():
        raise InputError(f"{target} already exists. A backup goes to a new folder.")
    try:
        with (
            closing(open_journal(folder)) as journal,
            tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch,
        ):
            needing_secret = tokenised_columns(journal)
            copy = Path(scratch) / "state"
            copy.mkdir(mode=0o700)
            snapshots = Snapshots(folder)
            with snapshots.pinned():
                # Snapshots first, so that none is newer than the journal's copy.
                snapshots.copy_to(copy)
                journal.copy_to(copy)
            sync(copy)
            copy.rename(target)
        sync(target.parent)
    except OSError as error:
        raise InputError(f"Cannot write the backup {target}: {error.strerror}.") from error
    return needing_secret
